"""Collections: separate sets of documents, each with its own model and indexes."""

from pydantic import ConfigDict, Field

from twinrank.domain.access import Access
from twinrank.domain.documents import Language
from twinrank.domain.shapes import Label, Name, Reply, Strict


class Chunking(Strict):
    max_tokens: int = Field(default=400, ge=32, le=800)
    """The longest passage, in the embedding model's tokens."""


class CollectionPatch(Strict):
    model_config = ConfigDict(json_schema_extra={"examples": [{"profile": "default"}]})

    default_access: Access | None = None
    """The rule of new documents that bring none."""
    profile: Name | None = None


class CollectionRequest(CollectionPatch):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    language: Language | None = None
    """A language tag, or `multi`."""
    embedding_model: Label | None = None
    """A sentence-transformers model, by name or folder."""
    chunking: Chunking | None = None


class CollectionSettings(Reply):
    language: str
    embedding_model: str
    chunking: Chunking
    default_access: Access
    profile: str


class Collection(CollectionSettings):
    name: str
    embedding_revision: str
    documents: int
    passages: int


class CollectionList(Reply):
    collections: list[Collection]
