"""Self-contained HTML reports: no script, and no request to anywhere."""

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
    return _TEMPLATES.get_template(f"{template}.html").render(
        report=report, version=__version__, now=datetime.now(UTC)
    )
