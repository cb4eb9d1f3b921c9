"""The Tantivy index: BM25, identifiers, and the text of the passages."""

import json
import logging
import math
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import numpy as np
import tantivy
from tantivy import Query

from twinrank.domain.errors import Unavailable
from twinrank.domain.passages import StoredPassage
from twinrank.engine.local.tantivy_schema import SCHEMA, TermField, of_rows
from twinrank.engine.local.term_vectors import Field

_WRITER_HEAP_BYTES = 48_000_000

log = logging.getLogger(__name__)


@contextmanager
def _engine_errors() -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A Rust panic is a BaseException, and would pass every ordinary handler.
        if not isinstance(error, ValueError | OSError) and type(error).__name__ != "PanicException":
            raise
        raise Unavailable(f"the keyword index failed: {error}", code="index_failed") from error


@dataclass(frozen=True)
class FieldStatistics:
    """What Tantivy's BM25 goes by. It counts hidden and lately deleted passages."""

    passages: int
    average_length: float

    def idf(self, holders: int) -> float:
        """In single precision, as Tantivy has it, since that matters for the commonest terms."""
        odds = (self.passages - holders + 0.5) / (holders + 0.5)
        return math.log(np.float32(1 + odds)) or odds


def _explained(explanation: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Each figure of an explanation, under the name that begins its description."""
    yield explanation["description"].partition(",")[0], explanation["value"]
    for detail in explanation.get("details", ()):
        yield from _explained(detail)


class TantivyReader:
    """The index as it was at one commit."""

    def __init__(self, searcher: tantivy.Searcher) -> None:
        self._searcher = searcher
        self._statistics: dict[Field, FieldStatistics] = {}
        self.failure: str | None = None
        """That of the last read that failed."""

    @property
    def size(self) -> int:
        return self._searcher.num_docs

    def frequency(self, field: TermField | Field, term: str) -> int:
        """Passages with the term, hidden and lately deleted ones included."""
        with self._reading():
            return self._searcher.doc_freq(field, term)

    def frequency_of_known(self, field: Field, term: str) -> int:
        """For a term that some passage is known to have. A damaged index may deny it."""
        with self._reading():
            if not (frequency := self._searcher.doc_freq(field, term)):
                raise ValueError("it has lost a term")
            return frequency

    def field_statistics(self, field: Field, term: str) -> FieldStatistics:
        """Tantivy tells them only when it explains a score, so `term` must be in some passage."""
        if field not in self._statistics:
            query = Query.term_query(SCHEMA, field, term, "freq")
            with self._reading():
                [(_, address)] = self._searcher.search(query, 1, count=False).hits
                explanation = query.explain(self._searcher, address).to_json()
            figures = dict(_explained(json.loads(explanation)))
            self._statistics[field] = FieldStatistics(int(figures["N"]), figures["avgdl"])
        return self._statistics[field]

    def count(self, query: Query) -> int:
        with self._reading():
            count: int = self._searcher.search(query, 1).count  # type: ignore[attr-defined]
            return count

    def top(self, query: Query, limit: int) -> dict[int, float]:
        """Scores by row, best first."""
        with self._reading():
            hits = self._searcher.search(query, limit, count=False).hits
            return dict(zip(self._rows(hits), map(itemgetter(0), hits), strict=True))

    def passages(self, rows: Sequence[int]) -> dict[int, StoredPassage]:
        if not rows:
            return {}
        with self._reading():
            hits = self._searcher.search(of_rows(rows), len(rows), count=False).hits
            stored = (self._searcher.doc(address)["passage"][0] for _, address in hits)
            if len(hits) < len(set(rows)):
                raise ValueError("it has lost a passage")
            passages = map(StoredPassage.model_validate_json, stored)
            return dict(zip(self._rows(hits), passages, strict=True))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            with _engine_errors():
                yield
        except Unavailable as error:
            if error.detail != self.failure:
                log.error("A read of a keyword index failed: %s", error.detail)
            self.failure = error.detail
            raise

    def _rows(self, hits: list[tuple[float, tantivy.DocAddress]]) -> list[int]:
        addresses = [address for _, address in hits]
        return cast(list[int], self._searcher.fast_field_values("row", addresses))


def is_intact(folder: Path) -> bool:
    with suppress(ValueError, LookupError, OSError):
        _verify(folder)
        return (folder / "meta.json").exists()
    return False


def _verify(folder: Path) -> None:
    """Tantivy ends each file with a checksum, but never checks it."""
    meta = folder / "meta.json"
    for segment in json.loads(meta.read_bytes())["segments"] if meta.exists() else ():
        stem = segment["segment_id"].replace("-", "")
        deletes = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
        for suffix in ("idx", "pos", "term", "store", "fast", "fieldnorm", *deletes):
            content = np.memmap(folder / f"{stem}.{suffix}", mode="r")
            footer = 8 + int.from_bytes(content[-8:-4].tobytes(), "little")
            if (
                zlib.crc32(content[:-footer].data)
                != json.loads(content[-footer:-8].tobytes())["crc"]
            ):
                raise ValueError(f"{stem}.{suffix} does not match its checksum")


class TantivyIndex:
    """Not for use by two threads at once; its readers are."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        with _engine_errors():
            _verify(folder)
            self._index = tantivy.Index(SCHEMA, str(folder))
            self._index.config_reader("manual")
        self._writer: tantivy.IndexWriter | None = None

    def replace(self, document_ids: Iterable[str], entries: Iterable[tantivy.Document]) -> None:
        """Swap the documents' entries in one commit. Repeating it changes nothing."""
        try:
            with _engine_errors():
                self._writer = self._writer or self._index.writer(_WRITER_HEAP_BYTES, 1)
                for document_id in document_ids:
                    self._writer.delete_documents_by_term("document", document_id)
                for entry in entries:
                    self._writer.add_document(entry)
                self._writer.commit()
        except BaseException:
            # After a failure a writer loses later documents silently, so it is never reused.
            self._writer = None
            raise

    def reader(self) -> TantivyReader:
        with _engine_errors():
            self._index.reload()
            return TantivyReader(self._index.searcher())

    def close_writer(self) -> None:
        """Finish merging, and free the writer's threads and memory."""
        writer, self._writer = self._writer, None
        if writer is not None:
            with _engine_errors():
                writer.wait_merging_threads()
