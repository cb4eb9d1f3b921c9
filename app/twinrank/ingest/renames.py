"""A renamed file is a new document with no rule of its own. It must not come out open."""

from collections.abc import Sequence

from twinrank.domain.access import Access
from twinrank.domain.documents import Document
from twinrank.text.analysis import words
from twinrank.text.likeness import likeness, word_pairs

_ALIKE = 0.6


class FormerRules:
    """The restricted documents of the files that have gone or changed."""

    def __init__(self, former: Sequence[Document]) -> None:
        self._by_text = {each.text: each.access for each in former}
        self._by_title = {each.title: each.access for each in former if each.title}
        self._wordings = [(_word_pairs(each), each.access) for each in former]

    def rule_for(self, document: Document) -> Access | None:
        """That of the one with the same text, or much of it, or the same title."""
        if not self._wordings or document.text in self._by_text:
            return self._by_text.get(document.text)
        own = _word_pairs(document)
        closest, rule = max(
            ((likeness(own, other), rule) for other, rule in self._wordings),
            key=lambda each: each[0],
        )
        return rule if closest >= _ALIKE else self._by_title.get(document.title)


def _word_pairs(document: Document) -> set[tuple[str, str]]:
    return word_pairs(words(document.text[:5000]))
