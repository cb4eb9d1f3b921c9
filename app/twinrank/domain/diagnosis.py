"""Why a document was, or was not, returned."""

from typing import Literal

from pydantic import ConfigDict

from twinrank.domain.documents import DocumentId
from twinrank.domain.evaluation import Run
from twinrank.domain.search import SearchRequest
from twinrank.domain.shapes import Reply

Cause = Literal[
    "returned",
    "not_in_corpus",
    "access",
    "validity",
    "filter",
    "locale",
    "missed_by_both",
    "lost_in_fusion",
    "lost_in_rerank",
    "not_selected",
]


class DiagnosisRequest(SearchRequest):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"query": "send it back", "document_id": "store/returns"}]}
    )

    document_id: DocumentId


class Diagnosis(Reply):
    cause: Cause
    detail: str
    ranks: dict[Run, int | None] = {}  # noqa: RUF012
    """The place of the document's best passage at each stage that it reached."""
