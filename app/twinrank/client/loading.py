"""Brings a source up to date, by sending the files that the server does not have yet."""

import json
import os
import uuid
from bisect import bisect
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from pathlib import Path, PurePosixPath

from twinrank.client.folders import Folder, LocalFile
from twinrank.client.placing import Place
from twinrank.client.sync import Client
from twinrank.domain.errors import InvalidRequest
from twinrank.domain.files import (
    FileOutcome,
    ReadOptions,
    SourceFile,
    UploadResult,
    digest_of,
    is_within,
)
from twinrank.domain.jobs import Job
from twinrank.domain.sources import ROOT, FolderSettings, Source, SourceRequest, has_folder

_BATCH_BYTES = 500_000
_BATCH_FILES = 200
_LIST_BYTES = 500_000
# The next batch is queued before this one ends, so the server is never idle.
_IN_FLIGHT = 2
_NO_OPTIONS = ReadOptions()


class Selection:
    """The files and subfolders of one source that a command names."""

    def __init__(self, place: Place, paths: Sequence[Path]) -> None:
        self.place, self.folder = place, Folder()
        self.subfolders: list[str] = []
        self.single_files: list[str] = []
        for path in paths:
            name = PurePosixPath(path.relative_to(place.root).as_posix())
            if path.is_dir():
                self.folder.add_folder(path, name)
                self.subfolders.append(str(name))
            else:
                self.folder.add(path, str(name))
                self.single_files.append(str(name))

    def request(self, given: FolderSettings, *, replace: bool) -> SourceRequest:
        """Flags are stored for each named subfolder, but the --folder-* flags for the root."""
        place = self.place
        settings = {} if replace else dict(place.copied_settings)
        changes = [
            (name, given.model_copy(update={"folder_access": {}})) for name in self.subfolders
        ]
        fields = None if self.subfolders else given.folder_fields
        if given.folder_access or fields is not None:
            whole = FolderSettings(folder_access=given.folder_access, folder_fields=fields)
            changes.append((ROOT, whole))
        for name, change in changes:
            # The first change is sent as it is, so that a `null` in it reaches the stored settings.
            settings[name] = settings[name].updated(change) if name in settings else change
        if replace and settings.keys() - set(self.subfolders):
            raise InvalidRequest(f"--folder-access is for all of {place.root}; name that folder")
        return SourceRequest(
            name=place.source,
            folder=str(place.root) if place.is_folder else None,
            formerly=place.formerly,
            settings=settings,
            replace=replace,
        )


def require_folders(given: FolderSettings, names: Sequence[str]) -> None:
    """Refuse a rule for a missing folder, since a misspelling would leave the real one open."""
    for folder in given.folder_access:
        if not any(has_folder(name, folder) for name in names):
            raise InvalidRequest(f"--folder-access: there is no folder named {folder!r}")


class Plan:
    """Which files of a selection must be sent and, after `send`, what became of them."""

    def __init__(
        self,
        selection: Selection,
        source: Source,
        known: Mapping[str, SourceFile],
        options: ReadOptions,
        *,
        reset_access: bool,
    ) -> None:
        """`options` are for the files that are named one by one."""
        self.selection, self.folder, self.known = selection, selection.folder, known
        self.source = source.name
        self.to_send: list[LocalFile] = []
        self.outcomes: list[FileOutcome] = []
        self.counts: Counter[str] = Counter()
        """Documents by outcome. Those in unchanged files are counted at once."""
        self._options, self._reset_access = options, reset_access
        self._singles = set(selection.single_files)
        self._digests: dict[str, str] = {}
        for file in list(self.folder.files):
            try:
                self._digests[file.name] = digest_of(file.read())
            except OSError as error:
                self.folder.files.remove(file)
                self.folder.failures[file.name] = str(error.strerror)
                continue
            old = known.get(file.name)
            if old and not reset_access and self._is_unchanged(file.name, old):
                self.counts.update(
                    unchanged=old.documents, restricted=old.restricted, withheld=old.withheld
                )
            else:
                self.to_send.append(file)

        digests = {each.digest for each in known.values()}

        def send_order(file: LocalFile) -> tuple[bool, ...]:
            """Section pages, known and restricted files go first: others may inherit from them."""
            rules = (
                rule for each in source.settings.values() for rule in each.rules_for(file.name)
            )
            is_new = file.name not in known and self._digests[file.name] not in digests
            is_restricted = any(rule.is_restricted for rule in rules)
            return "_index." not in file.name, is_new, not is_restricted

        self.to_send.sort(key=send_order)

    def send(
        self, client: Client, collection: str, mirrored: bool, advance: Callable[[float], None]
    ) -> None:
        total = sum(file.size for file in self.to_send) or 1
        changed = {file.name for file in self.to_send if file.name in self.known}
        gone = self._gone() if self.to_send else set()
        in_flight: deque[tuple[Job, int]] = deque()
        load_id, done = uuid.uuid4().hex, 0

        def finish_one() -> None:
            nonlocal done
            job, size = in_flight.popleft()
            result = client.result(
                job, UploadResult, lambda share: advance((done + size * share) / total)
            )
            done += size
            self.counts.update(result.model_dump(exclude={"files"}))
            self.outcomes += result.files
            self.folder.failures |= {each.file: each.error for each in result.files if each.error}

        sent = {self._digests[file.name] for file in self.to_send}
        for options, batch in self._batches():
            files = {file.name: file.read() for file in batch}
            # A renamed file is reported as gone only in the batch that has its new name.
            elsewhere = sent - {self._digests[name] for name in files}
            job = client.upload(
                collection,
                files,
                options,
                self.source,
                mirrored,
                superseded=_as_many_as_fit(changed),
                gone=_as_many_as_fit(
                    name for name in gone if self.known[name].digest not in elsewhere
                ),
                reset_access=self._reset_access,
                load_id=load_id,
            )
            changed -= files.keys()
            in_flight.append((job, sum(file.size for file in batch)))
            if len(in_flight) == _IN_FLIGHT:
                finish_one()
        while in_flight:
            finish_one()

    def files_sent_in_parts(self) -> set[str]:
        """The JSON Lines files that are, or were, too large to send whole."""
        names = {*self.folder.names, *self.known}
        root, wholes = self.selection.place.root, set(map(_parent, names))
        named = [*self.selection.subfolders, *self._singles]
        return {
            whole
            for whole in wholes
            if (root / whole).is_file() and any(is_within(whole, path) for path in named)
        }

    def _options_for(self, name: str) -> ReadOptions:
        is_single = name in self._singles or _parent(name) in self._singles
        return self._options if is_single else _NO_OPTIONS

    def _is_unchanged(self, name: str, old: SourceFile) -> bool:
        options = self._options_for(name)
        return old.digest == self._digests[name] and (
            options == _NO_OPTIONS or old.options.updated(options) == old.options
        )

    def _gone(self) -> set[str]:
        """The files that the server has, and the folder no longer does."""
        root, split_files = self.selection.place.root, self.files_sent_in_parts()

        def is_gone(name: str) -> bool:
            if (root / name).parent.is_file():
                return _parent(name) in split_files
            return name in split_files or not os.path.lexists(root / name)

        unlisted = self.known.keys() - set(self.folder.names) if self.folder.is_complete else ()
        return set(filter(is_gone, unlisted))

    def _batches(self) -> Iterator[tuple[ReadOptions, list[LocalFile]]]:
        options, batch, size = _NO_OPTIONS, list[LocalFile](), 0
        for file in self.to_send:
            is_full = size + file.size > _BATCH_BYTES or len(batch) == _BATCH_FILES
            if batch and (is_full or self._options_for(file.name) != options):
                yield options, batch
                batch, size = [], 0
            options = self._options_for(file.name)
            batch.append(file)
            size += file.size
        if batch:
            yield options, batch


def _parent(name: str) -> str:
    """A file's folder or, for a part of a large file, that file."""
    return str(PurePosixPath(name).parent)


def _as_many_as_fit(names: Iterable[str]) -> list[str]:
    """A form field has a size limit. The server recognises the other files by their text."""
    ordered = sorted(names)
    sizes = accumulate(len(json.dumps(name)) + 2 for name in ordered)
    return ordered[: bisect(list(sizes), _LIST_BYTES)]
