"""What BM25 looks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

from tantivy import Occur, Query

from twinrank.index.sparse_schema import SCHEMA, any_of, of_rows

_HEADING_WEIGHT = 0.3
_PHRASE_WEIGHT = 0.4


@dataclass(frozen=True)
class Keywords:
    """Terms are never parsed, so no text is syntax."""

    terms: Sequence[str]
    pairs: Sequence[tuple[str, str, int]] = ()
    """Terms that follow each other in the query, and how many words may lie between them."""

    @cached_property
    def query(self) -> Query:
        return any_of([*self._singles, *self._phrases])

    def scoring(self, rows: Sequence[int]) -> Query:
        """Matches the rows, each with the score that `query` gives it, or 0."""

        # Nested, because a union would check its phrases on thousands of rows around each.
        def plus(required: Query, optional: Query) -> Query:
            return Query.boolean_query([(Occur.Must, required), (Occur.Should, optional)])

        parts = any_of(self._singles), *self._phrases
        return reduce(plus, parts, Query.const_score_query(of_rows(rows), 0.0))

    @cached_property
    def _singles(self) -> list[Query]:
        def in_field(field: str) -> list[Query]:
            return [Query.term_query(SCHEMA, field, term, "freq") for term in self.terms]

        headings = (Query.boost_query(query, _HEADING_WEIGHT) for query in in_field("heading"))
        return [*in_field("body"), *headings]

    @cached_property
    def _phrases(self) -> list[Query]:
        phrases = (Query.phrase_query(SCHEMA, "body", [a, b], gap) for a, b, gap in self.pairs)
        return [Query.boost_query(query, _PHRASE_WEIGHT) for query in phrases]
