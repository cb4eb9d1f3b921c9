"""The profiles in force: the files in `<config>/profiles`, over the built-in default."""

import tomllib
from pathlib import Path

from pydantic import Field, ValidationError

from twinrank.domain.errors import InvalidRequest, NotFound, describe_faults
from twinrank.domain.profiles import DEFAULT_PROFILE, Profile, ProfileChange, RankingSettings
from twinrank.domain.shapes import Label

_BUILT_IN = Profile(
    name=DEFAULT_PROFILE, version=1, owner="twinrank", settings=RankingSettings(), changes=[]
)


class _ProfileFile(RankingSettings):
    owner: Label
    changes: list[ProfileChange] = Field(min_length=1)


def _read(path: Path) -> Profile:
    try:
        file = _ProfileFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        raise InvalidRequest(f"{path}: {describe_faults(error.errors())}") from error
    except ValueError as error:
        raise InvalidRequest(f"{path}: {error}") from error
    settings = RankingSettings.model_validate(file.model_dump(exclude={"owner", "changes"}))
    return Profile(
        name=path.stem,
        version=len(file.changes),
        owner=file.owner,
        settings=settings,
        changes=file.changes,
    )


class Profiles:
    def __init__(self, config_dir: Path) -> None:
        files = sorted(config_dir.glob("profiles/*.toml"))
        self._by_name = {profile.name: profile for profile in (_BUILT_IN, *map(_read, files))}

    def every(self) -> list[Profile]:
        return list(self._by_name.values())

    def get(self, name: str) -> Profile:
        if name not in self._by_name:
            raise NotFound(
                f"profile: there is none named {name!r}; use one of {', '.join(self._by_name)}",
                code="profile_not_found",
            )
        return self._by_name[name]
