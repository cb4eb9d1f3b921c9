"""Typed clients for the HTTP API. Importing them loads no engine."""

from twinrank.client.asynchronous import AsyncClient
from twinrank.client.sync import Client
from twinrank.domain.access import Access
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.errors import TwinrankError
from twinrank.domain.search import ReadRequest, SearchReply, SearchRequest

__all__ = [
    "Access",
    "AsyncClient",
    "Client",
    "Document",
    "DocumentPatch",
    "ReadRequest",
    "SearchReply",
    "SearchRequest",
    "TwinrankError",
]
