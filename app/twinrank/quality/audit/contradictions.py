"""Sentences that say the same thing but for a number, a period, a price or a negation."""

import re
from array import array
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise, product
from typing import IO, NamedTuple

import numpy as np

from twinrank.domain.audit import Finding
from twinrank.engine.stop_words import is_stop_word
from twinrank.load import allowance
from twinrank.quality.audit.articles import Article, ArticleInfo, DiskList
from twinrank.quality.audit.neighbours import Hashes, LshIndex, hashes_of, jaccard_of_hashes
from twinrank.text.analysis import term, words
from twinrank.text.likeness import jaccard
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
_MOST_REPEATS = 4
_LONGEST_CLAIM = 2000


class _Subject(NamedTuple):
    info: ArticleInfo
    terms: Hashes


class _Claim(NamedTuple):
    article: int
    sentence: str
    terms: tuple[str, ...]
    quantities: tuple[tuple[str, float], ...]
    negated: bool

    @property
    def units(self) -> list[str]:
        return [unit for unit, _ in self.quantities]


_Conflict = tuple[_Claim, _Claim, float, str]


class Contradictions:
    """Keeps the sentences in a temporary file, and only their hashes in memory."""

    def __init__(self, scratch: IO[bytes]) -> None:
        self._subjects = DiskList[_Subject](scratch)
        self._claims = DiskList[_Claim](scratch)
        self._statements = array("q")
        self._negated = array("b")
        self._measured = array("q")
        self._lsh = LshIndex()
        self._stated: set[int] = set()

    def add(self, article: Article) -> None:
        number = len(self._subjects)
        self._subjects.append(_Subject(article.info, hashes_of(set(article.terms))))
        for claim in _claims(article, number):
            if claim.quantities:
                self._measured.append(len(self._claims))
                self._lsh.add(claim.terms)
                self._stated.add(hash((number, claim.terms, claim.quantities)))
            self._statements.append(hash((claim.terms, claim.quantities)))
            self._negated.append(claim.negated)
            self._claims.append(claim)

    def findings(self) -> Iterator[Finding]:
        @lru_cache(maxsize=4096)
        def context(first: int, second: int) -> float | None:
            """How alike two articles are, or `None` if they are for different readers."""
            one, other = self._subjects[first], self._subjects[second]
            shared = one.info.shares_audience_with(other.info)
            return jaccard_of_hashes(one.terms, other.terms) if shared else None

        for first, second, similarity, difference in chain(
            self._by_quantity(), self._by_negation()
        ):
            if (alike := context(first.article, second.article)) is not None:
                yield Finding(
                    kind="contradiction",
                    severity=similarity * _confidence(first, second, alike),
                    summary=f"The same statement with {difference}. A bot may quote either.",
                    evidence=[
                        self._subjects[claim.article].info.excerpt(claim.sentence)
                        for claim in (first, second)
                    ],
                )

    def _by_quantity(self) -> Iterator[_Conflict]:
        for a, b in self._lsh.pairs():
            first, second = self._claims[self._measured[a]], self._claims[self._measured[b]]
            if first.article == second.article or first.quantities == second.quantities:
                continue
            similarity = jaccard(frozenset(first.terms), frozenset(second.terms))
            if (
                similarity >= _SAME_CLAIM
                and first.units == second.units
                and _codes(first) == _codes(second)
                # An article that gives both figures is telling two cases apart.
                and not any(
                    hash((x.article, y.terms, y.quantities)) in self._stated
                    for x, y in ((first, second), (second, first))
                )
            ):
                yield first, second, similarity, "a different figure"

    def _by_negation(self) -> Iterator[_Conflict]:
        statements, negated = np.asarray(self._statements), np.asarray(self._negated, bool)
        disputed = np.intersect1d(statements[negated], statements[~negated])
        numbers = np.flatnonzero(np.isin(statements, disputed))
        numbers = numbers[statements[numbers].argsort(kind="stable")]
        for start, end in pairwise([*statements[numbers].searchsorted(disputed), len(numbers)]):
            allowance().check()
            group = numbers[start:end]
            sides = group[~negated[group]].tolist(), group[negated[group]].tolist()
            affirming, denying = ({self._claims[n].article for n in side} for side in sides)
            if affirming.isdisjoint(denying):
                for a, b in product(*(side[:_MOST_REPEATS] for side in sides)):
                    yield self._claims[a], self._claims[b], 1.0, "and without a negation"


def _confidence(first: _Claim, second: _Claim, context: float) -> float:
    # A short sentence is about whatever its article is about, so then the articles must agree.
    same_subject = max(0.8 * min(1, len(first.terms) / 12), min(1, context * 2))
    doubts = (first.negated != second.negated) + 2 * bool(_HEDGED.match(first.sentence))
    return (0.35 + 0.65 * same_subject) * 0.75**doubts


def _codes(claim: _Claim) -> set[str]:
    """The versions and model numbers in a claim. Claims that differ in them do not conflict."""
    return {term for term in claim.terms if any(map(str.isdigit, term))}


def _claims(article: Article, number: int) -> Iterator[_Claim]:
    seen = set()
    for start, end in article.outline.paragraphs:
        paragraph = article.document.text[start:end]
        text = "" if paragraph.lstrip().startswith(">") else plain_text(paragraph)
        for first, last in sentence_spans(text):
            sentence = text[first:last]
            if sentence in seen or len(sentence) > _LONGEST_CLAIM or sentence.endswith(("?", ":")):
                continue
            seen.add(sentence)
            quantities = tuple(sorted(map(_quantity, _QUANTITY.finditer(sentence))))
            bare, negations = _NEGATION.subn(
                " ", _QUANTITY.sub(" ", sentence) if quantities else sentence
            )
            content = tuple(filter(None, (_content(w, article.language) for w in bare.split())))
            if len(content) >= _LEAST_TERMS:
                yield _Claim(number, sentence, content, quantities, bool(negations % 2))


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
