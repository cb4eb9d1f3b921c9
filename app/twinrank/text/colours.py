"""Whether text of one colour can be read on another."""

import re

Colour = tuple[float, ...]
"""Red, green and blue, each from 0 to 1."""

WHITE: Colour = (1, 1, 1)
BLACK: Colour = (0, 0, 0)
# #f8f8f8 on white counts as invisible, but the palest greys that people write in do not.
_LEAST_DIFFERENCE = 0.04
_HEX = re.compile(r"(?:[0-9a-f]{2})?([0-9a-f]{6})", re.IGNORECASE)


def from_hex(code: str) -> Colour | None:
    """Office writes `RRGGBB`, sometimes after an alpha that it ignores."""
    digits = _HEX.fullmatch(code)
    return tuple(channel / 255 for channel in bytes.fromhex(digits[1])) if digits else None


def blends_in(text: Colour | None, background: Colour | None) -> bool:
    """A colour that is not known, `None`, blends with nothing."""
    if text is None or background is None:
        return False
    return all(abs(a - b) < _LEAST_DIFFERENCE for a, b in zip(text, background, strict=True))
