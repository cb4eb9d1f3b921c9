"""The profiles in force: the files in `<config>/profiles`, over the built-in default."""

import logging
from collections.abc import Callable
from pathlib import Path

from twinrank.domain.errors import STORE_UNAVAILABLE, NotFound, TwinrankError
from twinrank.domain.profiles import Profile
from twinrank.profiles.file import BUILT_IN, ProfileFile, profile_paths

log = logging.getLogger(__name__)


class Profiles:
    def __init__(self, config_dir: Path) -> None:
        self._config_dir = config_dir
        self._seen = self._contents()
        self._by_name = self._read()
        self.reload_error: str | None = None

    def every(self) -> list[Profile]:
        return list(self._by_name.values())

    def get(self, name: str) -> Profile:
        if profile := self._by_name.get(name):
            return profile
        raise NotFound(
            f"profile: there is none named {name!r}; use one of {', '.join(self._by_name)}",
            code="profile_not_found",
        )

    def reload(self, accept: Callable[[list[Profile]], None]) -> None:
        """Load changed files. If they are invalid or `accept` raises, the old profiles stay."""
        if (contents := self._contents()) == self._seen:
            return
        try:
            profiles = self._read()
            accept(list(profiles.values()))
        except TwinrankError as error:
            log.error("The changed profiles are refused: %s", error.detail)
            self.reload_error = error.detail
            if error.code == STORE_UNAVAILABLE:
                return  # The files may be fine, so they are tried again.
        else:
            self._by_name, self.reload_error = profiles, None
        self._seen = contents

    def _contents(self) -> dict[Path, bytes]:
        return {path: path.read_bytes() for path in profile_paths(self._config_dir)}

    def _read(self) -> dict[str, Profile]:
        files = (ProfileFile.read(path).profile() for path in profile_paths(self._config_dir))
        return {profile.name: profile for profile in (BUILT_IN, *files)}
