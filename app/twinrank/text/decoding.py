"""Bytes to text."""

from bs4.dammit import UnicodeDammit

from twinrank.domain.errors import InvalidRequest


def decode(data: bytes) -> str:
    """A byte-order mark decides; valid UTF-8 is UTF-8; chardet names any other encoding."""
    decoded = UnicodeDammit(data, user_encodings=["utf-8"])
    if not decoded.detector.markup:
        return ""
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or "\0" in text:
        raise InvalidRequest(
            "it is not text, or is UTF-16 without a byte-order mark; save it as UTF-8"
        )
    # These encodings use only 7 bits, so they pass as UTF-8. No terminal's code starts so.
    if "\x1b$" in text:
        raise InvalidRequest("it is ISO-2022-JP, or another ISO 2022 encoding; save it as UTF-8")
    # The library reads damaged Unicode as Windows-1252, which would garble all of it.
    evident = (decoded.detector.sniffed_encoding or decoded.detector.chardet_encoding or "").lower()
    if evident.startswith("utf") and not (decoded.original_encoding or "utf").startswith("utf"):
        raise InvalidRequest(f"some of its bytes are not valid {evident}; save it as UTF-8")
    return text
