"""Word and Excel files, which are zip archives of XML."""

import io
import posixpath
import re
import zipfile
from collections import defaultdict
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.parsers import expat

from twinrank.domain import limits
from twinrank.domain.errors import InvalidRequest

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_MAY_HIDE = re.compile(rb"""hidden=["'][1t]|(?:\sht|width)=["']0""")
_COLUMNS = 16_384


@dataclass
class HiddenCells:
    """A sheet's hidden rows and columns, counted from 0."""

    rows: set[int] = field(default_factory=set)
    columns: set[int] = field(default_factory=set)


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
        cause = f"it is too large: over {limits.UNPACKED_BYTES // limits.MIB} MiB once unpacked"
        raise InvalidRequest(cause, code="too_large")


def xml_attribute(element: ElementTree.Element, name: str) -> str | None:
    """An attribute in any namespace, as strict and transitional files have different ones."""
    return next((v for key, v in element.items() if key.rpartition("}")[2] == name), None)


def is_on(value: str | None) -> bool:
    return value in ("1", "true", "on")


def hidden_cells(workbook: bytes) -> dict[str, HiddenCells]:
    """By the sheet's name. The library that reads the cells does not report this."""
    hidden: dict[str, HiddenCells] = defaultdict(HiddenCells)
    with zipfile.ZipFile(io.BytesIO(workbook)) as package:
        parts = {name.lower().replace("\\", "/"): name for name in package.namelist()}

        def read(path: str) -> bytes:
            name = parts.get(posixpath.normpath(posixpath.join("/xl", path)).lower().lstrip("/"))
            return package.read(name) if name else b"<missing/>"

        links = ElementTree.fromstring(read("_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        for sheet in ElementTree.fromstring(read("workbook.xml")).iterfind("{*}sheets/{*}sheet"):
            part = read(targets[xml_attribute(sheet, "id")])
            if _MAY_HIDE.search(part):
                hidden[sheet.get("name", "")] = _hidden_in(part)
    return hidden


def _hidden_in(sheet: bytes) -> HiddenCells:
    hidden, row = HiddenCells(), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row
        tag = tag.rpartition(":")[2]
        if tag not in ("row", "col"):
            return
        size = attributes.get("ht") or attributes.get("width") or 1
        is_hidden = is_on(attributes.get("hidden")) or float(size) == 0
        if tag == "row":
            row = int(attributes.get("r", row + 1))
            if is_hidden:
                hidden.rows.add(row - 1)
        elif is_hidden:
            last = min(int(attributes["max"]), _COLUMNS)
            hidden.columns.update(range(max(int(attributes["min"]) - 1, 0), last))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(sheet, True)
    return hidden
