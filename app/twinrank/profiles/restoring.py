"""Takes the profiles' files into a backup, and puts them back."""

import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from twinrank.domain.errors import Conflict, InvalidRequest
from twinrank.profiles.file import profile_paths


@dataclass
class RestoredProfiles:
    written: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)
    """For each profile that differed from the backup's, where its file is now."""


def profile_files(config_dir: Path) -> dict[str, bytes]:
    return {path.stem: path.read_bytes() for path in profile_paths(config_dir)}


@contextmanager
def restoring(
    config_dir: Path, files: Mapping[str, bytes], *, replace: bool
) -> Iterator[RestoredProfiles]:
    """Check and stage the files before the block, and install them if it succeeds."""
    folder, present = config_dir / "profiles", profile_files(config_dir)
    outcome = RestoredProfiles()
    for name, content in files.items():
        if not re.fullmatch(r"[^./\\][^/\\]*", name):
            raise InvalidRequest(
                f"the backup holds a profile named {name!r}, which is no file name"
            )
        (outcome.unchanged if present.get(name) == content else outcome.written).append(name)
    differing = [name for name in outcome.written if name in present]
    if differing and not replace:
        raise Conflict(
            f"{folder} has other versions of the backup's profiles: {', '.join(differing)}; "
            "--replace sets them aside, and --keep-profiles keeps them in force"
        )
    run = uuid.uuid4().hex[:8]
    drafts = {name: folder / f".{name}.{run}" for name in outcome.written}
    try:
        try:
            for name, draft in drafts.items():
                folder.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(files[name])
        except OSError as error:
            raise Conflict(
                f"the profiles cannot be written to {folder}: {error.strerror}; "
                "--keep-profiles restores the store alone"
            ) from None
        yield outcome
        for name, draft in drafts.items():
            path = folder / f"{name}.toml"
            if name in differing:
                outcome.set_aside[name] = str(path.rename(f"{path}.before-restore-{run}"))
            draft.replace(path)
    finally:
        for draft in filter(Path.exists, drafts.values()):
            draft.unlink()
