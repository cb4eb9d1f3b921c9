"""Self-contained HTML reports: no script, and no request to anywhere."""

import base64
import hashlib
from datetime import UTC, datetime

from jinja2 import Environment, PackageLoader, StrictUndefined
from pydantic import BaseModel

from twinrank import __version__

_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, report: BaseModel) -> str:
    style = _TEMPLATES.get_template("report.css").render()
    return _TEMPLATES.get_template(f"{template}.html").render(
        report=report,
        version=__version__,
        now=datetime.now(UTC),
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
    )
