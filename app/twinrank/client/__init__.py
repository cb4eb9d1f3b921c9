"""Typed clients for the HTTP API, and the shapes that they take. Importing them loads no engine."""

from twinrank.client.asynchronous import AsyncClient
from twinrank.client.sync import Client
from twinrank.domain.access import Access
from twinrank.domain.audit import AuditRequest
from twinrank.domain.collections import Chunking, CollectionPatch, CollectionRequest
from twinrank.domain.diagnosis import DiagnosisRequest
from twinrank.domain.documents import Document, DocumentPatch
from twinrank.domain.errors import TwinrankError
from twinrank.domain.evaluation import EvaluationRequest, LabelledQuestion, TuningRequest
from twinrank.domain.files import PruneRequest, ReadOptions, UploadResult
from twinrank.domain.keys import KeyRequest
from twinrank.domain.labels import FeedbackRequest
from twinrank.domain.reindex import ReindexRequest, ReindexResult
from twinrank.domain.search import ReadRequest, SearchReply, SearchRequest
from twinrank.domain.sources import FolderSettings, SourceRequest
from twinrank.domain.trail import TrailQuery

__all__ = [
    "Access",
    "AsyncClient",
    "AuditRequest",
    "Chunking",
    "Client",
    "CollectionPatch",
    "CollectionRequest",
    "DiagnosisRequest",
    "Document",
    "DocumentPatch",
    "EvaluationRequest",
    "FeedbackRequest",
    "FolderSettings",
    "KeyRequest",
    "LabelledQuestion",
    "PruneRequest",
    "ReadOptions",
    "ReadRequest",
    "ReindexRequest",
    "ReindexResult",
    "SearchReply",
    "SearchRequest",
    "SourceRequest",
    "TrailQuery",
    "TuningRequest",
    "TwinrankError",
    "UploadResult",
]
