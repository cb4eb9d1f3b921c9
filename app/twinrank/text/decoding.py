"""Bytes to text."""

import chardet

from twinrank.domain.errors import InvalidRequest

# Plain ASCII such as `~{name~}` or `+AGE-` is valid in these, and nobody saves files in them.
_NEVER = ("hz", "utf-7")


def decode(data: bytes) -> str:
    guess = chardet.detect(data, max_bytes=len(data) or 1, exclude_encodings=_NEVER)
    # chardet names none for a text with control codes, such as a terminal's log.
    encoding = guess["encoding"] or "utf-8"
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InvalidRequest(
            f"it is not text: byte {error.start} is not valid {encoding}; save it as UTF-8"
        ) from None
