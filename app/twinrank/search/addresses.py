"""Leaves a customer's own addresses out of the keywords, where they would be the rarest words."""

import re
from itertools import islice, pairwise

from twinrank.engine.protocol import Keywords, View
from twinrank.text.addresses import ADDRESS
from twinrank.text.analysis import term, tokens
from twinrank.text.identifiers import identifier_keys

_USER_NAME = re.compile(
    r"\b(?i:account|am|for|login|member|named|user|username):? ([a-z]+_[a-z0-9]+)\b(?![@./])"
)
_MOST_ADDRESSES = 4
_MOST_TOKENS = 12


def without_addresses(text: str, language: str, view: View) -> str:
    """What the passages know of an address stays, such as a support mailbox or an API's path."""
    known = {
        found[0]: _known_part(found, language, view)
        for found in islice(ADDRESS.finditer(text), _MOST_ADDRESSES)
    }
    rest = ADDRESS.sub(lambda found: f" {known.get(found[0], '')} ", text)
    for name in _USER_NAME.findall(rest)[:_MOST_ADDRESSES]:
        if not view.holders(identifier_keys(name), 1):
            rest = re.sub(rf"\b{name}\b", " ", rest)
    return rest if rest == text or tokens(rest) else text


def _known_part(address: re.Match[str], language: str, view: View) -> str:
    if mailbox := address["mailbox"]:
        return mailbox if view.holders([mailbox.lower()], 1) else ""
    host = address["host"] or ""
    site, path = tokens(host.rpartition("/")[2]), tokens(address[0].removeprefix(host))
    kept = _known_neighbours(path, language, view)
    return " ".join(site + kept if _known_neighbours(site, language, view) == site else kept)


def _known_neighbours(written: list[str], language: str, view: View) -> list[str]:
    """The words that some passage also has beside one of their neighbours."""
    written = written[-_MOST_TOKENS:]
    kept: set[int] = set()
    for place, (a, b) in enumerate(pairwise(term(word, language) for word in written)):
        if len(view.search(Keywords([], [(a, b, 0)]), 1)):
            kept |= {place, place + 1}
    return [written[place] for place in sorted(kept)]
