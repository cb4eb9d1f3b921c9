"""Turns stored documents into index entries, facts and vectors."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tantivy
from pyroaring import BitMap

from twinrank.domain.conditions import Fact, Measure
from twinrank.domain.documents import Document
from twinrank.domain.passages import PAGE_BREAK, StoredPassage
from twinrank.engine.facts import FactIndex
from twinrank.engine.local import tantivy_schema
from twinrank.engine.local.segments import Segments
from twinrank.engine.local.snapshot import LANGUAGE_FIELD, LocalSnapshot
from twinrank.engine.local.tantivy_index import TantivyIndex
from twinrank.engine.local.term_vectors import Analysed, TermVectors
from twinrank.engine.protocol import KEYS, VectorSource
from twinrank.load import allowance
from twinrank.store.collections import Generation
from twinrank.store.documents import Stored
from twinrank.text.markup import indexed_text


class Builder:
    """Builds the next snapshot. The one that it starts from is never changed."""

    def __init__(
        self,
        generation: Generation,
        vectors: VectorSource,
        folder: Path,
        start: LocalSnapshot | None = None,
    ) -> None:
        self._generation, self._vectors, self._folder = generation, vectors, folder
        self.facts = start.facts if start else FactIndex()
        self.live = start.live.copy() if start else BitMap()
        self.segments = start.segments if start else Segments()

    def add_facts(
        self, document: Document, language: str, rows: range
    ) -> tuple[set[Fact], set[Measure]]:
        facts, measures = document.describe()
        facts.add((LANGUAGE_FIELD, language))
        self.facts.add(document, rows, facts, measures)
        self.live.add_range(rows.start, rows.stop)
        return facts, measures

    def add_vectors(self, page: list[Stored]) -> None:
        """For documents that the keyword index has already."""
        analysed = [
            tantivy_schema.analysed(indexed_text(p.context, p.text), p.context, p.language)
            for stored in page
            for _, p in passages_of(stored)
        ]
        self._extend(page, analysed)

    def _extend(self, page: list[Stored], analysed: list[Analysed]) -> None:
        hashes = [text_hash for stored in page for text_hash in stored.hashes]
        known = self._vectors(set(hashes))
        matrix = np.frombuffer(b"".join(map(known.__getitem__, hashes)), dtype="<f4")
        keys = [
            (row, int(passage.id, 16), stored.first_row)
            for stored in page
            for row, passage in zip(stored.rows, stored.passages, strict=True)
        ]
        matrix = matrix.reshape(-1, self._generation.dimension)
        self.segments = self.segments.extended(
            np.array(keys, KEYS), matrix, TermVectors.of(analysed), self.live, self._folder
        )

    def replace(
        self, index: TantivyIndex, ids: Sequence[str], pages: Iterable[list[Stored]]
    ) -> None:
        """Drop the documents with these ids, and add those on the pages, in order of their rows."""
        self.live -= BitMap.union(BitMap(), *map(self.facts.rows_of, ids))
        self.facts.retire(ids)

        def entries() -> Iterator[tantivy.Document]:
            for page in pages:
                analysed = []
                for stored in page:
                    allowance().check()
                    description = self.add_facts(stored.document, stored.language, stored.rows)
                    for entry, terms in tantivy_schema.entries(passages_of(stored), *description):
                        analysed.append(terms)
                        yield entry
                self._extend(page, analysed)

        index.replace(ids, entries())

    def snapshot(self, sequence: int, index: TantivyIndex) -> LocalSnapshot:
        self.live.run_optimize()
        self.facts = self.facts.compacted(self.live)
        return LocalSnapshot(
            sequence, self._generation, self.live, self.facts, index.reader(), self.segments
        )


def passages_of(stored: Stored) -> Iterator[tuple[int, StoredPassage]]:
    document = stored.document
    page_ends = [match.start() for match in re.finditer(PAGE_BREAK, document.text)]
    for row, passage in zip(stored.rows, stored.passages, strict=True):
        yield (
            row,
            StoredPassage(
                passage_id=passage.id,
                document_id=document.id,
                title=document.title,
                section=passage.section,
                text=document.text[passage.start : passage.end],
                span=(passage.start, passage.end),
                page=bisect(page_ends, passage.start) + 1 if page_ends else None,
                url=document.url,
                metadata=document.metadata,
                context=passage.context,
                language=stored.language,
            ),
        )
