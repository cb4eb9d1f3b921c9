"""Sentences that say the same thing but for a number, a period, a price or a negation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

from twinrank.domain.audit import Finding
from twinrank.quality.audit.articles import Article
from twinrank.quality.audit.neighbours import alike_pairs
from twinrank.text.analysis import term, words
from twinrank.text.languages import is_stop_word
from twinrank.text.likeness import likeness
from twinrank.text.markup import plain_text
from twinrank.text.sentences import sentence_spans

_SPELT = "one two three four five six seven eight nine ten eleven twelve".split()
_NUMBER_WORDS = {word: n for n, word in enumerate(_SPELT, 1)} | {
    "fourteen": 14, "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90,
}  # fmt: skip
_SECONDS = {"second": 1, "minute": 60, "hour": 3600, "day": 86_400, "week": 604_800}
_DIGITS = r"(?<![\w.,/:])(?<![^\s\d]-)\d{1,9}(?:[.,]\d{1,3}){0,3}(?![.,:/]?\d)"
_UNIT = (
    r"%|(?:percent|(?:milli)?second|minute|hour|day|week|month|year|[kmgt]i?b|(?:kilo|mega|giga|tera)?byte"
    r"|character|attempt|time|user|seat|device|dollar|euro|pound|usd|eur|gbp|kg)s?\b"
)
_BOUNDS = "up to|at least|at most|maximum of|limit is|limited to|more than|default is|value is"
_AFTER_BOUND = "|".join(f"(?<={bound} )" for bound in _BOUNDS.split("|"))
_QUANTITY = re.compile(
    rf"(?P<currency>[$€£]) ?(?P<price>{_DIGITS})"
    rf"|(?:\b\d{{1,9}}-)?(?P<amount>{_DIGITS}|\b(?:{'|'.join(_NUMBER_WORDS)}))[ -]?"
    rf"(?:(?:business|working|calendar) )?(?P<unit>{_UNIT})"
    rf"|(?:{_AFTER_BOUND})(?P<count>{_DIGITS})(?!\w)",
    re.IGNORECASE,
)
_NEGATION = re.compile(r"\b(?:not|never|no longer)\b|n['\u2019]t\b|(?<=\bcan)not\b", re.IGNORECASE)
# A condition or an example may well differ between articles, so it is the weaker finding.
_HEDGED = re.compile(r"\W*(?:if|when|assume|suppose|consider|for example|check|verify)\b", re.I)
_LEAST_TERMS = 3
_SAME_CLAIM = 0.7
_BANDS = 30
_MOST_REPEATS = 4


@dataclass(frozen=True)
class _Claim:
    article: Article
    sentence: str
    terms: tuple[str, ...]
    quantities: tuple[tuple[str, float], ...]
    negated: bool

    @property
    def units(self) -> list[str]:
        return [unit for unit, _ in self.quantities]


def find_contradictions(articles: Sequence[Article]) -> Iterator[Finding]:
    claims = [claim for article in articles for claim in _claims(article)]
    reported = set()
    for first, second, similarity, difference in (*_by_quantity(claims), *_by_negation(claims)):
        pair = frozenset(claim.article.document.id for claim in (first, second))
        key = pair, frozenset((first.sentence, second.sentence))
        if (
            len(pair) == 2
            and key not in reported
            and first.article.shares_audience_with(second.article)
        ):
            reported.add(key)
            yield Finding(
                kind="contradiction",
                severity=similarity * _confidence(first, second),
                summary=f"The same statement with {difference}. A bot may quote either.",
                evidence=[claim.article.excerpt(claim.sentence) for claim in (first, second)],
            )


def _confidence(first: _Claim, second: _Claim) -> float:
    # A short sentence is about whatever its article is about, so then the articles must agree.
    context = likeness(frozenset(first.article.terms), frozenset(second.article.terms))
    same_subject = max(0.8 * min(1, len(first.terms) / 12), min(1, context * 2))
    doubts = (first.negated != second.negated) + 2 * bool(_HEDGED.match(first.sentence))
    return (0.35 + 0.65 * same_subject) * 0.75**doubts


def _by_quantity(claims: list[_Claim]) -> Iterator[tuple[_Claim, _Claim, float, str]]:
    measured = [claim for claim in claims if claim.quantities]
    stated = defaultdict(set)
    for claim in measured:
        stated[claim.article.document.id, claim.terms].add(claim.quantities)
    for a, b, similarity in alike_pairs(
        [frozenset(c.terms) for c in measured], _SAME_CLAIM, _BANDS
    ):
        first, second = measured[a], measured[b]
        differs = first.quantities != second.quantities
        # An article that gives both figures is telling two cases apart.
        lists_both = any(
            y.quantities in stated[x.article.document.id, y.terms]
            for x, y in ((first, second), (second, first))
        )
        if (
            differs
            and first.units == second.units
            and _codes(first) == _codes(second)
            and not lists_both
        ):
            yield first, second, similarity, "a different figure"


def _by_negation(claims: list[_Claim]) -> Iterator[tuple[_Claim, _Claim, float, str]]:
    alike: dict[tuple[object, ...], tuple[list[_Claim], list[_Claim]]] = defaultdict(
        lambda: ([], [])
    )
    for claim in claims:
        if len(claim.terms) >= _LEAST_TERMS:
            alike[claim.terms, claim.quantities][claim.negated].append(claim)
    for affirmed, denied in alike.values():
        both = {c.article.document.id for c in affirmed} & {c.article.document.id for c in denied}
        if not both:
            for first, second in product(affirmed[:_MOST_REPEATS], denied[:_MOST_REPEATS]):
                yield first, second, 1.0, "and without a negation"


def _codes(claim: _Claim) -> set[str]:
    """Versions and model numbers. Claims about two of them are about two things."""
    return {term for term in claim.terms if any(map(str.isdigit, term))}


def _claims(article: Article) -> Iterator[_Claim]:
    for start, end in article.outline.paragraphs:
        paragraph = article.document.text[start:end]
        text = "" if paragraph.lstrip().startswith(">") else plain_text(paragraph)
        for first, last in sentence_spans(text):
            sentence = text[first:last]
            if sentence.endswith(("?", ":")):
                continue
            quantities = tuple(sorted(map(_quantity, _QUANTITY.finditer(sentence))))
            bare, negations = _NEGATION.subn(
                " ", _QUANTITY.sub(" ", sentence) if quantities else sentence
            )
            content = tuple(filter(None, (_content(w, article.language) for w in bare.split())))
            if len(content) >= _LEAST_TERMS:
                yield _Claim(article, sentence, content, quantities, bool(negations % 2))


@lru_cache(maxsize=100_000)
def _content(spaced_word: str, language: str) -> str:
    kept = (
        w for w in words(spaced_word) if not is_stop_word(w, language) and w not in ("ca", "wo")
    )
    return "-".join(term(word, language) for word in kept)


def _quantity(match: re.Match[str]) -> tuple[str, float]:
    """Periods in one unit, so that `two weeks` agrees with `14 days`."""
    written = (match["price"] or match["amount"] or match["count"]).lower()
    digits = re.sub(r"[.,](?=\d{3}\b)", "", written).replace(",", ".")
    amount = _NUMBER_WORDS.get(written) or float(".".join(digits.split(".")[:2]))
    unit = (
        (match["currency"] or match["unit"] or "").lower().removesuffix("s").replace("percent", "%")
    )
    if unit in _SECONDS:
        return "period", amount * _SECONDS[unit]
    if unit in ("month", "year"):
        return "period", amount * (12 if unit == "year" else 1) * 30 * _SECONDS["day"]
    return unit, amount
