"""How one deployment is set up. Ranking is set by profiles instead."""

from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """Each is read from the environment as `TWINRANK_<NAME>`; see `docs/configuration.md`."""

    model_config = SettingsConfigDict(
        env_prefix="TWINRANK_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Path("data")
    config_dir: Path = Path("config")
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("twinrank"))
    database_url: SecretStr | None = None
    admin_key: SecretStr | None = None

    embedding_model: str = "ibm-granite/granite-embedding-small-english-r2"
    multilingual_model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    runtime: Literal["openvino", "sentence-transformers"] = "openvino"
    threads: int | None = Field(default=None, ge=1)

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
