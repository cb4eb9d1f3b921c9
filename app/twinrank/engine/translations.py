"""Which rows are translations of one article, and which of those a customer should get."""

from collections.abc import Sequence

import numpy as np
from pyroaring import BitMap

from twinrank.engine.columns import Column, bitmap_of


class Translations:
    """It only grows, like the fact index that holds it."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}
        self._articles = Column()

    def add(
        self, document_id: str, translation_of: str | None, rows: range, original: BitMap
    ) -> None:
        """`original` are the rows of the document named by `translation_of`, which need not say
        that it has translations."""
        if translation_of and translation_of not in self._numbers:
            self._numbers[translation_of] = len(self._numbers)
            self._articles.add(self._numbers[translation_of], list(original - BitMap(rows)))
        # A translation that has translations of its own counts in both articles, whichever of
        # them was loaded first.
        for article in {translation_of or document_id, document_id}:
            if article in self._numbers:
                self._articles.add(self._numbers[article], rows)

    def among(self, live: BitMap) -> "Translations":
        """A copy without the other rows, and without the articles that only they were of."""
        numbers, rows = self._articles.among(live)
        kept, renumbered = np.unique(numbers.astype(np.int64), return_inverse=True)
        articles, copy = list(self._numbers), Translations()
        copy._numbers = {articles[old]: new for new, old in enumerate(kept.tolist())}
        copy._articles = Column.of(renumbered.astype(np.float64), rows)
        return copy

    def superseded(self, tiers: Sequence[BitMap]) -> BitMap:
        """The rows whose article is also in an earlier tier."""
        numbers, rows = (each.astype(np.int64) for each in self._articles.filled)
        translated = bitmap_of(rows)
        if not translated:
            return translated
        first = translated.min()
        places = np.full(translated.max() - first + 1, len(tiers), np.min_scalar_type(len(tiers)))
        for place, tier in enumerate(tiers):
            places[np.asarray((tier & translated).to_array()) - first] = place
        tier_of_row = places[rows - first].astype(np.int64)
        best = np.full(numbers.max(initial=0) + 1, len(tiers))
        np.minimum.at(best, numbers, tier_of_row)
        return bitmap_of(rows[(tier_of_row > best[numbers]) & (tier_of_row < len(tiers))])
