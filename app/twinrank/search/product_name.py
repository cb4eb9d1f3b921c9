"""Takes the product's own name out of a query.

Nearly every article has it, so it says nothing. But both models take it for the subject, and then
favour general articles and overrate any passage.
"""

import math
import re
from collections.abc import Iterable, Mapping

from twinrank.engine.protocol import View
from twinrank.text.languages import ENGLISH

COMMON_IDF = math.log(2)
"""A word with less is in over half of the passages."""

_DOCUMENT_SHARE = 0.75
_CAPITALISED_SHARE = 0.8
_FEWEST_DOCUMENTS = 5
_SAMPLED_PASSAGES, _READ_PASSAGES = 512, 8
_DETERMINERS = frozenset("a an the my our your their his her this that".split())


def product_names(common: Mapping[str, Iterable[str]], view: View) -> list[str]:
    """Of some common words, each with its terms: those that most documents use as a name."""
    sample = view.scan(_SAMPLED_PASSAGES)
    documents, names = len(set(sample["document"].tolist())), []
    for word, terms in common.items() if documents >= _FEWEST_DOCUMENTS else ():
        holders = sample[list(map(bool, view.matched_terms(set(terms), sample["row"].tolist())))]
        if len(set(holders["document"].tolist())) >= _DOCUMENT_SHARE * documents:
            rows = holders["row"][:: math.ceil(len(holders) / _READ_PASSAGES)].tolist()
            if _is_name(word, " ".join(passage.text for passage in view.fetch(rows))):
                names.append(word)
    return names


def without_name(text: str, name: str, language: str) -> str:
    """It stays in a longer name, such as "Acme Sync", and as a noun, as in "my Acme"."""

    def replaced(found: re.Match[str]) -> str:
        before, after = text[: found.start()].split()[-2:], text[found.end() :]
        is_longer = re.match(r" [A-Z0-9]\w", after) or (len(before) > 1 and before[-1].istitle())
        if is_longer:
            return found[0]
        if before and before[-1].lower() in _DETERMINERS:
            return "" if re.match(r" \w", after) else found[0]
        return ("its" if found[1] else "it") if language == ENGLISH else ""

    pattern = rf"(?<![A-Za-z0-9@./_-]){re.escape(name)}(['\u2019]s)?(?![A-Za-z0-9@/_-]|\.\w)"
    return " ".join(re.sub(pattern, replaced, text, flags=re.I).split(" "))


def _is_name(word: str, text: str) -> bool:
    """Whether it has a capital in the middle of sentences. An acronym is a subject, not a name."""
    uses = re.findall(rf"(?<=[a-z,] ){re.escape(word)}\b", text, re.I)
    as_name = sum(not (use.islower() or use.isupper()) for use in uses)
    return len(uses) > 1 and as_name >= _CAPITALISED_SHARE * len(uses)
