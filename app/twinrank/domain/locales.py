"""A document's locale, and which ones suit a customer."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from twinrank.domain.conditions import Fact

LOCALE_FIELD = "locale"
NO_LOCALE = ""


def _normalised(locale: str) -> str:
    return locale.strip().lower().replace("_", "-")


def locale_facts(metadata: Mapping[str, Any]) -> Iterator[Fact]:
    value = metadata.get("locale")
    given = [each for each in (value if isinstance(value, list) else [value]) if each is not None]
    yield from ((LOCALE_FIELD, _normalised(str(each))) for each in given or [NO_LOCALE])


def by_preference(known: Iterable[str], wanted: Sequence[str]) -> list[str]:
    """The known locales that suit, best first, and last no locale at all.

    `de` covers `de` and then `de-AT`. `de-AT` falls back to `de`, as in RFC 4647's lookup, but
    never to `de-CH`.
    """
    ordered, asked = sorted(known), list(map(_normalised, wanted))
    suitable: list[str] = []
    for locale, following in zip(asked, [*asked[1:], NO_LOCALE], strict=False):
        suitable += (each for each in ordered if _covers(locale, each))
        # A fallback that the list names keeps that place. In `en-GB, en-US`, `en` follows both.
        suitable += (
            each
            for each in reversed(ordered)
            if _covers(each, locale) and each not in asked and not _covers(each, following)
        )
    return list(dict.fromkeys([*suitable, NO_LOCALE]))


def _covers(general: str, locale: str) -> bool:
    return locale == general or locale.startswith(f"{general}-")
