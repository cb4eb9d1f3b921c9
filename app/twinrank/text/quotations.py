"""Whether one text quotes another, whatever became of its case, spacing and markup."""

from twinrank.text.analysis import words
from twinrank.text.markup import plain_text

# People often share a shorter run of words with a document by chance.
_QUOTATION_WORDS = 6


def wording(text: str) -> str:
    return " ".join(words(text))


def wordings(markdown: str) -> str:
    """A text as it is written and as it is shown, since a quotation may be taken from either."""
    return f"{wording(markdown)}\n{wording(plain_text(markdown))}"


def word_runs(markdown: str) -> set[tuple[str, ...]]:
    """Two texts that share one of these have a quotation in common."""
    shown = words(plain_text(markdown))
    return set(zip(*(shown[start:] for start in range(_QUOTATION_WORDS)), strict=False))
