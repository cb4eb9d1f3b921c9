"""Word and Excel files, which are zip archives of XML."""

import io
import zipfile
from xml.etree import ElementTree

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest
from twinrank.text.sizes import too_large

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def check_package(data: bytes) -> None:
    if data.startswith(_COMPOUND_FILE):
        cause = "it is encrypted, or in an old format; save it again without a password"
        raise InvalidRequest(cause, code="encrypted")
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as package:
            unpacked = sum(member.file_size for member in package.infolist())
    except zipfile.BadZipFile:
        raise InvalidRequest("it is damaged, or not what its name says", code="damaged") from None
    if unpacked > limits.UNPACKED_BYTES:
        raise too_large(f"over {limits.UNPACKED_BYTES // limits.MIB} MiB once unpacked")


def xml_attribute(element: ElementTree.Element, name: str) -> str | None:
    """An attribute in any namespace, as strict and transitional files have different ones."""
    return next((v for key, v in element.items() if key.rpartition("}")[2] == name), None)


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")
