"""Decides which source a local file or folder belongs to, even after its folder has moved."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from twinrank.domain.files import DRAFTS_FOLDERS, SourceFile, digest_of
from twinrank.domain.sources import ROOT, FolderSettings, Source

_SAMPLE_FILES = 100


@dataclass(frozen=True)
class Place:
    """The source that some local files belong to."""

    source: str
    root: Path
    """The local folder that the source's file names start from."""
    is_folder: bool
    """False for files that came without their folder."""
    formerly: str | None = None
    """The source's old name, if it is named after a folder that has moved."""
    copied_settings: Mapping[str, FolderSettings] = field(default_factory=dict, compare=False)
    """For a new source, the settings of the existing source that it resembles."""


@dataclass(frozen=True)
class _Match:
    """How a local folder compares with a sample of a source's files."""

    same_names: bool
    same_contents: bool


class Placer:
    def __init__(
        self,
        sources: Sequence[Source],
        files_of: Callable[[str], Mapping[str, SourceFile]],
        given: FolderSettings,
    ) -> None:
        self._sources = {source.name: source for source in sources}
        self._files_of, self._given = cache(files_of), given
        self._match = cache(self._compare)

    def place(self, path: Path, name: str | None) -> Place:
        """`name` is the source that the user has named, if any."""
        folder, is_folder = (path, True) if path.is_dir() else (path.parent, False)
        # The root must lie above a drafts folder, so that the server sees it in the file names.
        drafts = (each for each in (folder, *folder.parents) if each.name.lower() in DRAFTS_FOLDERS)
        if nearest := next(drafts, None):
            folder = nearest.parent
        if name:
            return self._in_named(name, path, folder, is_folder)
        enclosing = [
            s for s in self._sources.values() if s.folder and path.is_relative_to(s.folder)
        ]
        if enclosing:
            # Sources that are named after their paths join the outermost one.
            by_depth = sorted(enclosing, key=lambda source: len(source.folder or ""))
            source = next((s for s in reversed(by_depth) if s.name != s.folder), by_depth[0])
            return Place(source.name, Path(source.folder or ""), True)
        if str(folder) in self._sources:
            return Place(str(folder), folder, is_folder)
        for source in self._sources.values():
            if root := self._moved_to(source, folder):
                is_renamed = source.name == _location(source)
                return Place(
                    str(root) if is_renamed else source.name,
                    root,
                    is_folder or source.folder is not None,
                    source.name if is_renamed else None,
                )
        copied = self._settings_of_original(folder) if is_folder else {}
        return Place(str(folder), folder, is_folder, copied_settings=copied)

    def _in_named(self, name: str, path: Path, folder: Path, is_folder: bool) -> Place:
        if not (source := self._sources.get(name)):
            return Place(name, folder, is_folder)
        if source.folder and path.is_relative_to(source.folder):
            return Place(name, Path(source.folder), True)
        for root in self._possible_roots(source, folder):
            if self._match(name, root).same_names:
                return Place(name, root, is_folder or root != folder)
        return Place(name, folder, is_folder)

    def _moved_to(self, source: Source, folder: Path) -> Path | None:
        location = _location(source)
        if location is None or os.path.lexists(location) or self._contradicts(source):
            return None
        roots = self._possible_roots(source, folder)
        return next((root for root in roots if self._match(source.name, root).same_contents), None)

    def _possible_roots(self, source: Source, folder: Path) -> Iterator[Path]:
        yield folder
        top_folders = {
            name.partition("/")[0] for name in self._files_of(source.name) if "/" in name
        }
        yield from (each.parent for each in (folder, *folder.parents) if each.name in top_folders)

    def _contradicts(self, source: Source) -> bool:
        """Similar files with conflicting flags are another version or tenant, not a move."""
        stored, given = source.settings.get(ROOT, FolderSettings()), self._given
        shared = stored.metadata.keys() & given.metadata.keys()
        return any(stored.metadata[key] != given.metadata[key] for key in shared) or bool(
            stored.access and given.access and stored.access != given.access
        )

    def _settings_of_original(self, folder: Path) -> Mapping[str, FolderSettings]:
        """A copy of a source starts with its settings, and a possible move with its rules."""
        for source in self._sources.values():
            if source.settings and source.folder:
                match = self._match(source.name, folder)
                if match.same_contents:
                    return source.settings
                if match.same_names and not os.path.lexists(source.folder):
                    return {
                        subfolder: FolderSettings(access=s.access, folder_access=s.folder_access)
                        for subfolder, s in source.settings.items()
                    }
        return {}

    def _compare(self, name: str, root: Path) -> _Match:
        files = self._files_of(name)
        sample = sorted(files)[:: len(files) // _SAMPLE_FILES + 1]
        present = [
            each for each in sample if os.access(root / each, os.R_OK) and (root / each).is_file()
        ]
        if not present or 2 * len(present) < len(sample):
            return _Match(False, False)
        digests = {each: files[each].digest for each in present if files[each].digest}
        same = sum(
            digest == digest_of((root / each).read_bytes()) for each, digest in digests.items()
        )
        if Path(_location(self._sources[name]) or "").name == root.name:
            return _Match(True, same > 0 or not digests)
        return _Match(True, same > 0 and 2 * same >= len(digests))


def _location(source: Source) -> str | None:
    """The source's local folder. A source of single files has that path only as its name."""
    return source.folder or (source.name if Path(source.name).is_absolute() else None)
