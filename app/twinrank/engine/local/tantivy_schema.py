"""How passages, facts and conditions are written for Tantivy."""

import hashlib
import struct
from collections.abc import Iterable, Sequence
from ipaddress import IPv6Address
from typing import Literal

import tantivy
from tantivy import Occur, Query

from twinrank.domain.conditions import AllOf, AnyOf, Between, Fact, HasAny, Measure, Not
from twinrank.domain.passages import StoredPassage
from twinrank.engine.facts import Resolved
from twinrank.engine.local.term_vectors import Analysed
from twinrank.text.addresses import mailboxes
from twinrank.text.analysis import index_terms, vocabulary
from twinrank.text.identifiers import family_of, identifier_keys
from twinrank.text.markup import indexed_text

TermField = Literal["id", "body", "words", "identifiers"]

_LONGEST_FACT = 64
_SIGN_BIT = 1 << 63
_ALL_BITS = (1 << 64) - 1


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_integer_field("row", indexed=True, fast=True)
    builder.add_text_field("document", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("body", tokenizer_name="whitespace")
    builder.add_text_field("heading", tokenizer_name="whitespace", index_option="freq")
    builder.add_text_field("words", tokenizer_name="whitespace", index_option="basic")
    builder.add_text_field("identifiers", tokenizer_name="whitespace", index_option="basic")
    builder.add_text_field("facts", tokenizer_name="raw", index_option="basic")
    builder.add_ip_addr_field("measures", indexed=True)
    builder.add_bytes_field("passage", stored=True)
    return builder.build()


SCHEMA = _schema()


def _fact_term(field: str, value: str) -> str:
    # Every passage repeats its document's facts, so long ones are shortened.
    fact = f"{field}\0{value}"
    if len(fact) <= _LONGEST_FACT:
        return fact
    return hashlib.blake2b(fact.encode(), digest_size=16).hexdigest()


def _measure_point(field: str, number: float) -> str:
    """A field's hash, then a number's bits in sorting order, as one 128-bit point.

    That is Tantivy's IP address type, and it lets one index answer ranges on any field.
    """
    [bits] = struct.unpack(">Q", struct.pack(">d", number))
    sortable = bits ^ _ALL_BITS if bits & _SIGN_BIT else bits | _SIGN_BIT
    prefix = hashlib.blake2b(field.encode(), digest_size=8).digest()
    return IPv6Address(prefix + sortable.to_bytes(8)).exploded


def analysed(text: str, context: str, language: str) -> Analysed:
    """`text` is a passage's indexed text, which begins with its context."""
    # A stemmer can leave nothing of a word, and Tantivy would not count that as a term.
    body, heading = (list(filter(None, index_terms(each, language))) for each in (text, context))
    return Analysed(body, len(heading))


def entries(
    passages: Iterable[tuple[int, StoredPassage]], facts: set[Fact], measures: set[Measure]
) -> Iterable[tuple[tantivy.Document, Analysed]]:
    """The index entries of one document's passages, and their terms."""
    fact_terms = [_fact_term(*fact) for fact in facts]
    points = [_measure_point(*measure) for measure in measures]
    for row, passage in passages:
        text = indexed_text(passage.context, passage.text)
        held = analysed(text, passage.context, passage.language)
        entry = tantivy.Document()
        entry.add_integer("row", row)
        entry.add_text("document", passage.document_id)
        entry.add_text("id", passage.passage_id)
        entry.add_text("body", " ".join(held.body))
        entry.add_text("heading", " ".join(held.heading))
        entry.add_text("words", " ".join(vocabulary(text)))
        keys = identifier_keys(text)
        families = set(filter(None, map(family_of, keys)))
        entry.add_text("identifiers", " ".join(keys | families | mailboxes(text)))
        entry.add_bytes("passage", passage.model_dump_json().encode())
        for term in fact_terms:
            entry.add_text("facts", term)
        for point in points:
            entry.add_ip_addr("measures", point)
        yield entry, held


def holding(field: TermField, term: str) -> Query:
    return Query.const_score_query(Query.term_query(SCHEMA, field, term, "basic"), 1.0)


def of_rows(rows: Sequence[int]) -> Query:
    return Query.term_set_query(SCHEMA, "row", rows)


def within(query: Query, restriction: Query) -> Query:
    return all_of([query, Query.const_score_query(restriction, 0.0)])


def any_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Should, query) for query in queries])


def all_of(queries: Iterable[Query]) -> Query:
    return Query.boolean_query([(Occur.Must, query) for query in queries])


def none_of(query: Query) -> Query:
    return Query.boolean_query([(Occur.Must, Query.all_query()), (Occur.MustNot, query)])


def to_query(condition: Resolved) -> Query:
    match condition:
        case HasAny(field, values):
            return Query.term_set_query(SCHEMA, "facts", [_fact_term(field, v) for v in values])
        case Between(field, low, high):
            bounds = _measure_point(field, low), _measure_point(field, high)
            # The postings cost what the range holds; a column would be read from end to end.
            return Query.range_query(
                SCHEMA, "measures", tantivy.FieldType.IpAddr, *bounds, use_inverted_index=True
            )
        case AllOf(parts):
            return all_of(map(to_query, parts)) if parts else Query.all_query()
        case AnyOf(parts):
            return any_of(map(to_query, parts))
        case Not(part):
            return none_of(to_query(part))
    raise TypeError(f"{type(condition).__name__} must be resolved first")
