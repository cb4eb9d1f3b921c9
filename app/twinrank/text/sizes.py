"""The limits on what may be extracted from one file."""

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest


def too_large(cause: str) -> InvalidRequest:
    return InvalidRequest(f"it is too large: {cause}", code="too_large")


def check_extracted_size(rows: int, text_bytes: int) -> None:
    if rows > limits.FILE_DOCUMENTS:
        raise too_large(f"over {limits.FILE_DOCUMENTS:,} rows or records; split the file")
    if text_bytes > limits.FILE_TEXT_BYTES:
        raise too_large(f"over {limits.FILE_TEXT_BYTES // limits.MIB} MiB of text; split the file")
