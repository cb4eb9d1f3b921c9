"""A typed client for the HTTP API. Importing it loads no engine."""

from twinrank.client.sync import Client

__all__ = ["Client"]
