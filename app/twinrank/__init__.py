"""twinrank: hybrid retrieval for support bots."""

__version__ = "0.1.0"
