"""What the probes answer."""

from twinrank import __version__
from twinrank.domain.shapes import Reply


class Health(Reply):
    status: str = "ok"
    version: str = __version__
