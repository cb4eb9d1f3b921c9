"""Logging: plain lines for a person, or JSON for a collector."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

from twinrank.domain.errors import Unavailable
from twinrank.settings import Settings


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage().strip(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[0]:
            # Where, but not the exception's own words, which may quote a query or a document.
            frames = traceback.extract_tb(record.exc_info[2])
            entry["error"] = record.exc_info[0].__name__
            if isinstance(error := record.exc_info[1], Unavailable):
                entry["cause"] = error.detail  # Our own words, about the service.
            entry["frames"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
        return json.dumps(entry)


def start_logging(settings: Settings, *, serving: bool = False) -> None:
    """Unless told otherwise, a server writes JSON wherever no person is watching."""
    as_json = settings.log_format == "json" or (
        settings.log_format is None and serving and not sys.stderr.isatty()
    )
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else logging.Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("twinrank").setLevel(logging.INFO)
    logging.getLogger("twinrank.access").setLevel(
        logging.INFO if as_json and settings.access_log else logging.WARNING
    )
