"""Reads a passage and its neighbours by id, within a scope."""

from twinrank.domain.errors import NotFound
from twinrank.domain.passages import StoredPassage
from twinrank.domain.search import ReadRequest
from twinrank.index.snapshot import Scope


def read_around(scope: Scope, request: ReadRequest) -> list[StoredPassage]:
    row = scope.row_of_passage(request.passage_id)
    if row is None:
        # The same words whether it is forbidden or absent.
        raise NotFound("passage_id: there is no such passage in scope", code="passage_not_found")
    [passage] = scope.passages([row])
    nearby = range(row - request.before, row + request.after + 1)
    return scope.passages([each for each in scope.rows_of(passage.document_id) if each in nearby])
