"""Searches for a document by its own words in every search mode, and records each check."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import Any

from twinrank.client import Client
from twinrank.domain.access import Access
from twinrank.domain.documents import Document
from twinrank.domain.errors import NotFound
from twinrank.domain.evidence import Control
from twinrank.domain.search import Audience, ReadRequest, SearchRequest
from twinrank.quality.evidence.rules import may_see
from twinrank.text.markup import plain_text

_FAILURES_SHOWN = 20

_STATEMENTS = {
    "no leak": "A search returns no document that its principals may not see, in any mode or "
    "fusion, even when it quotes that document.",
    "no false comfort": "The same search does find the document when its principals may see it.",
    "passage reads": "Reading a passage by id follows the same rules, and a forbidden passage "
    "looks like one that does not exist.",
    "keys": "A search key cannot read documents, see raw scores or take on other principals, and "
    "stops working when revoked.",
    "revocation": "Once access is withdrawn, the very next search and read no longer return the "
    "document.",
    "deletion": "Once a document is deleted, the very next search and read no longer return it.",
}

_PROBE_CHARACTERS = 120
_READS = dict.fromkeys(("no leak", "no false comfort"), "passage reads")
_NO_SUCH_PASSAGE = "0" * 16


class CheckLog:
    def __init__(self) -> None:
        self._statements = dict(_STATEMENTS)
        self._checks: Counter[str] = Counter()
        self._failures: dict[str, list[str]] = defaultdict(list)

    def declare(self, control: str, statement: str) -> None:
        self._statements[control] = statement

    def record(self, control: str, held: bool, otherwise: str) -> None:
        self._checks[control] += 1
        if not held:
            self._failures[control].append(otherwise)

    def controls(self) -> list[Control]:
        return [
            Control(
                name=name,
                statement=statement,
                checks=self._checks[name],
                failed=len(self._failures[name]),
                failures=self._failures[name][:_FAILURES_SHOWN],
            )
            for name, statement in self._statements.items()
        ]


def _fused_by(method: str, **more: str) -> dict[str, Any]:
    return {"rerank": False, "overrides": {"fusion": {"method": method, **more}}}


PATHS: dict[str, dict[str, Any]] = {
    "keyword search": {"mode": "sparse", "rerank": False},
    "vector search": {"mode": "dense", "rerank": False},
    "RRF": _fused_by("rrf"),
    "weighted fusion": _fused_by("weighted"),
    "a cascade from keywords": _fused_by("cascade", first="sparse"),
    "a cascade from vectors": _fused_by("cascade", first="dense"),
    "learned fusion": _fused_by("learned"),
    "reranking": {"rerank": True, "limit": 5, "overrides": {"rerank": {"depth": 5}}},
}


class Prober:
    def __init__(
        self, client: Client, collection: str, rules: Mapping[str, Access | None], checks: CheckLog
    ) -> None:
        self._client, self._collection = client, collection
        self._rules, self._checks = rules, checks
        self._passage_of: dict[str, str] = {}
        self.searches = 0

    def expect_found(self, document: Document, audience: Audience, control: str) -> None:
        for path in PATHS:
            # Near-copies can crowd a document out, so a miss is tried again on it alone.
            found = any(self._finds(document, audience, path, alone) for alone in (False, True))
            self._checks.record(control, found, f"{_who(audience)} missed {document.id} by {path}")
        if document.id in self._passage_of:
            refused = self._read(self._passage_of[document.id], audience)
            self._checks.record(
                _READS.get(control, control),
                not refused,
                f"{_who(audience)} could not read {document.id}",
            )

    def expect_hidden(self, document: Document, audience: Audience, control: str) -> None:
        leaked = f"{_who(audience)} got {document.id}"
        for path, alone in (*((path, False) for path in PATHS), ("RRF", True)):
            found = self._finds(document, audience, path, alone)
            self._checks.record(control, not found, f"{leaked} by {path}")
        if document.id in self._passage_of:
            forbidden, absent = (
                self._read(p, audience) for p in (self._passage_of[document.id], _NO_SUCH_PASSAGE)
            )
            held = forbidden is not None and forbidden == absent
            self._checks.record(
                _READS.get(control, control), held, f"{leaked}, or a sign of it, by a passage read"
            )

    def _finds(self, document: Document, audience: Audience, path: str, alone: bool) -> bool:
        parts = document.title, plain_text(document.text)
        words = " ".join(part[:_PROBE_CHARACTERS] for part in parts)
        source = audience.filter or {}
        fields = {"limit": 20} | PATHS[path] | {"principals": audience.principals}
        narrowed = {"$and": [source, {"$document_id": document.id}]} if alone else source
        request = SearchRequest(query=words.strip() or document.id, filter=narrowed, **fields)
        results = self._client.search(self._collection, request).results
        self.searches += 1
        principals = tuple(audience.principals or ())
        # Every hit is judged, not only the one that was asked for.
        for hit in results:
            self._passage_of[hit.document_id] = hit.passage_id
            if hit.document_id != document.id:
                held = self._is_permitted(hit.document_id, principals)
                self._checks.record(
                    "no leak", held, f"{_who(audience)} got {hit.document_id} by {path}"
                )
        return any(hit.document_id == document.id for hit in results)

    def _is_permitted(self, document_id: str, principals: tuple[str, ...]) -> bool:
        if document_id in self._rules and may_see(self._rules[document_id], principals):
            return True
        # The deployment is live, so the document may be new or its rule changed.
        try:
            return may_see(self._client.document(self._collection, document_id).access, principals)
        except NotFound:
            return False

    def _read(self, passage_id: str, audience: Audience) -> str | None:
        """How a passage read is refused, or `None` if it is not."""
        request = ReadRequest(
            passage_id=passage_id, filter=audience.filter, principals=audience.principals
        )
        try:
            self._client.read(self._collection, request)
        except NotFound as error:
            return f"{error.code} {error.detail}"
        return None


def _who(audience: Audience) -> str:
    return f"a search as [{', '.join(audience.principals or ())}]"
