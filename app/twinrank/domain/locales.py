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
    """The known locales that suit, best first: `de`, then `de-AT`, and last no locale at all."""
    ordered = sorted(known)
    covered = (
        locale
        for prefix in map(_normalised, wanted)
        for locale in ordered
        if locale == prefix or locale.startswith(f"{prefix}-")
    )
    return list(dict.fromkeys([*covered, NO_LOCALE]))
