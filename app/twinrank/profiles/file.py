"""One profile's file: an owner, the settings, and the log of changes that led to them."""

import os
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import tomlkit
from pydantic import ValidationError

from twinrank.domain.errors import InvalidRequest, NotFound, describe_faults
from twinrank.domain.profiles import DEFAULT_PROFILE, Profile, ProfileChange, RankingSettings
from twinrank.domain.shapes import NAME_PATTERN, Label

BUILT_IN = Profile(
    name=DEFAULT_PROFILE, version=1, owner="twinrank", settings=RankingSettings(), changes=[]
)


class _Content(RankingSettings):
    owner: Label
    changes: list[ProfileChange] = []  # noqa: RUF012


def profile_paths(config_dir: Path) -> list[Path]:
    return sorted(path for path in config_dir.glob("profiles/*.toml") if path.name[0] != ".")


class ProfileFile:
    """Replaying the change log must give the settings, which detects an unrecorded edit."""

    def __init__(self, path: Path, text: str) -> None:
        self.path = path
        try:
            self._toml = tomlkit.parse(text)
            content = _Content.model_validate(self._toml.unwrap())
        except ValidationError as error:
            raise InvalidRequest(f"{path}: {describe_faults(error.errors())}") from None
        except tomlkit.exceptions.TOMLKitError as error:
            raise InvalidRequest(f"{path}: {error}") from None
        self.owner, self.changes = content.owner, content.changes
        self.settings = RankingSettings.model_validate(
            content.model_dump(exclude={"owner", "changes"})
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path, path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InvalidRequest(f"{path}: TOML must be saved as UTF-8") from None

    @classmethod
    def named(cls, config_dir: Path, name: str, owner_if_new: str | None = None) -> Self:
        if not re.fullmatch(NAME_PATTERN, name):
            raise InvalidRequest("a profile's name is made of letters, digits, _, . and -")
        path = config_dir / "profiles" / f"{name}.toml"
        if path.exists():
            return cls.read(path)
        if name == DEFAULT_PROFILE:
            # The built-in default has served as version 1, so the log starts with it.
            file = cls(path, tomlkit.dumps({"owner": BUILT_IN.owner}))
            return file.changed(BUILT_IN.settings, BUILT_IN.owner, "The shipped defaults.")
        if owner_if_new is None:
            raise NotFound(
                f"there is no {path}; `twinrank profile set {name} --owner WHO` makes it"
            )
        return cls(path, tomlkit.dumps({"owner": owner_if_new}))

    @property
    def version(self) -> int:
        return len(self.changes)

    def settings_at(self, version: int) -> RankingSettings:
        if not 1 <= version <= self.version:
            raise InvalidRequest(f"{self.path} has versions 1 to {self.version}, not {version}")
        logged = self._logged(version)
        logged.pop("owner", None)
        return RankingSettings().with_values(logged)

    def unrecorded(self) -> dict[str, tuple[Any, Any]]:
        """What differs between the log and the file, each with both values."""
        logged = RankingSettings().flattened() | {"owner": None} | self._logged(self.version)
        written = self.settings.flattened() | {"owner": self.owner}
        return {key: (logged[key], written[key]) for key in written if logged[key] != written[key]}

    def profile(self) -> Profile:
        """Raises unless the settings are those of the log's latest entry."""
        name = self.path.stem
        if unrecorded := self.unrecorded():
            raise InvalidRequest(
                f"{self.path}: its change log does not account for {', '.join(unrecorded)}; undo "
                f'the edit, or run: twinrank profile record {name} --reason "why it changed"',
                code="profile_unrecorded",
            )
        return Profile(
            name=name,
            version=self.version,
            owner=self.owner,
            settings=self.settings,
            changes=self.changes,
        )

    def changed(
        self,
        settings: RankingSettings,
        author: str,
        reason: str,
        evaluation: str | None = None,
        owner: str | None = None,
    ) -> Self:
        """The file with every setting written out and one more entry. Comments are kept."""
        logged = self._logged(self.version)
        values = {"owner": owner or self.owner} | settings.flattened()
        changed = {key: value for key, value in values.items() if logged.get(key) != value}
        if not changed:
            raise InvalidRequest(f"nothing differs from version {self.version}")
        entry = ProfileChange(
            date=datetime.now(UTC).date(),
            author=author,
            reason=reason,
            evaluation=evaluation,
            changed=changed,
        )
        toml = tomlkit.parse(self._toml.as_string())
        toml["owner"] = values["owner"]
        for name, section in settings.model_dump().items():
            table = toml.setdefault(name, tomlkit.table())
            table.update({k: _inline(v) for k, v in section.items() if table.get(k) != v})
        logged_entry = entry.model_dump() | {"changed": {k: _inline(v) for k, v in changed.items()}}
        text = f"{toml.as_string().rstrip()}\n\n{tomlkit.dumps({'changes': [logged_entry]})}"
        return type(self)(self.path, text)

    def save(self) -> None:
        """Atomically, since a server may be reading the file."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_name(f".{self.path.name}.{os.getpid()}")
        draft.write_text(self._toml.as_string(), encoding="utf-8")
        draft.replace(self.path)

    def _logged(self, version: int) -> dict[str, Any]:
        return {k: v for change in self.changes[:version] for k, v in change.changed.items()}


def _inline(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table
