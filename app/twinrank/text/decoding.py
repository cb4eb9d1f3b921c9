"""Bytes to text."""

import chardet

from twinrank.domain.errors import InvalidRequest


def decode(data: bytes) -> str:
    encoding = chardet.detect(data, max_bytes=len(data) or 1)["encoding"]
    if encoding is None:
        raise InvalidRequest("it is not text; save it as UTF-8")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        raise InvalidRequest(
            f"byte {error.start} is not valid {encoding}; save it as UTF-8"
        ) from None
