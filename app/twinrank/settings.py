"""How one deployment is set up. Ranking is set by profiles instead."""

import re
from pathlib import Path
from typing import Annotated, Literal

from platformdirs import user_cache_path
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    HttpUrl,
    IPvAnyNetwork,
    JsonValue,
    SecretStr,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from twinrank.domain.keys import Role
from twinrank.domain.shapes import Strict

PREFIX_PATTERN = r"^(/[A-Za-z0-9_~-][A-Za-z0-9_.~-]*)*$"

_Origin = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*://[^/*\s]+/?$")]


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _fit_for_a_header(key: SecretStr) -> SecretStr:
    """A key that was read from a file often ends in a line break."""
    if not re.fullmatch(r"[!-~]+", text := key.get_secret_value().strip()):
        raise ValueError("must be ASCII text with no spaces")
    return SecretStr(text)


def _not_reserved(parameters: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if reserved := sorted(parameters.keys() & {"model", "messages", "stream"}):
        raise ValueError(f"cannot set {', '.join(reserved)}")
    return parameters


class Oidc(Strict):
    """How a gateway's tokens are checked, and their claims mapped."""

    issuer: str
    audience: str
    jwks_url: HttpUrl
    refetch_seconds: float = 30
    refresh_seconds: float = Field(default=300, gt=0, le=86_400)
    outage_seconds: float = Field(default=86_400, ge=0)
    scopes: list[str] = Field(default_factory=list)
    role_claim: str = "roles"
    roles: dict[str, Role] = Field(default_factory=dict)
    default_role: Role | None = "search"
    collections: list[str] = Field(default_factory=list)
    collections_claim: str | None = None
    principals: dict[str, str] = Field(default_factory=lambda: {"sub": "user:", "groups": "group:"})


class RemoteModel(Strict):
    """A model that runs on another server."""

    url: HttpUrl
    model: str
    api: Literal["tei", "openai"] = "tei"
    api_key: SecretStr | None = None
    revision: str = "remote"
    tokenizer: str | None = None
    max_tokens: int = Field(default=512, ge=64)
    query_prompt: str = ""
    passage_prompt: str = ""


class ChatEndpoint(Strict):
    """A language model behind OpenAI's chat-completions API."""

    url: HttpUrl
    model: str = Field(min_length=1)
    api_key: Annotated[SecretStr, AfterValidator(_fit_for_a_header)] | None = None
    parameters: Annotated[dict[str, JsonValue], AfterValidator(_not_reserved)] = Field(
        default_factory=dict
    )
    """More fields for each request. `None` leaves out one that would be sent."""
    max_calls: int = Field(default=16, ge=1)
    """In flight for one collection."""


class Settings(BaseSettings):
    """Each is read from the environment as `TWINRANK_<NAME>`; see `docs/configuration.md`."""

    model_config = SettingsConfigDict(
        env_prefix="TWINRANK_",
        env_ignore_empty=True,
        env_nested_delimiter="__",
        hide_input_in_errors=True,
    )

    data_dir: Path = Path("data")
    config_dir: Path = Path("config")
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("twinrank"))
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None
    oidc: Oidc | None = None

    search_trail: Literal["off", "on", "queries"] = "off"
    trail_days: int = Field(default=730, ge=1, le=36_500)
    search_trail_days: int = Field(default=30, ge=1, le=36_500)

    embedding_model: str = "ibm-granite/granite-embedding-small-english-r2"
    multilingual_model: str = "ibm-granite/granite-embedding-97m-multilingual-r2"
    runtime: Literal["openvino", "sentence-transformers"] = "openvino"
    threads: int | None = Field(default=None, ge=1)
    remote_embedder: RemoteModel | None = None
    remote_reranker: RemoteModel | None = None
    judge: ChatEndpoint | None = None

    max_searches: int | None = Field(default=None, ge=1)
    deadline_seconds: float = Field(default=10, gt=0)
    run_jobs: bool = True

    root_path: str = Field(default="", pattern=PREFIX_PATTERN)
    trusted_proxies: Annotated[list[IPvAnyNetwork], NoDecode, BeforeValidator(_split)] = []
    public_url: HttpUrl | None = None
    mcp_origins: Annotated[list[_Origin], NoDecode, BeforeValidator(_split)] = []
    log_format: Literal["json", "text"] | None = None
    access_log: bool = True
    tracing: bool = False

    url: str | None = None
    api_key: SecretStr | None = None

    @property
    def admin_key_file(self) -> Path:
        return self.data_dir / "admin.key"

    @property
    def lock_file(self) -> Path:
        return self.data_dir / "server.lock"

    @property
    def address_file(self) -> Path:
        return self.data_dir / "server.url"
