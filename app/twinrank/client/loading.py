"""Brings a source up to date, by sending the files that the server does not have yet."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from twinrank.client.folders import Folder, LocalFile
from twinrank.client.sync import Client
from twinrank.domain.files import ReadOptions, SourceFile, UploadResult
from twinrank.domain.jobs import Job

_BATCH_BYTES = 500_000
_BATCH_FILES = 200
# The next batch is queued before this one ends, so the server is never idle.
_IN_FLIGHT = 2


@dataclass
class Plan:
    source: str
    folder: Folder
    options_for: Callable[[str], ReadOptions]
    known: dict[str, SourceFile]
    to_send: list[LocalFile] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """Of documents, starting with those in the files that need no sending."""

    def __post_init__(self) -> None:
        for file in list(self.folder.files):
            try:
                digest = self.options_for(file.name).digest(file.read())
            except OSError as error:
                self.folder.files.remove(file)
                self.folder.failures[file.name] = str(error.strerror)
                continue
            if (known := self.known.get(file.name)) and known.digest == digest:
                self.counts.update(unchanged=known.documents, restricted=known.restricted)
            else:
                self.to_send.append(file)

    @property
    def gone(self) -> set[str]:
        return self.known.keys() - set(self.folder.names)

    def carry_out(
        self, client: Client, collection: str, mirrored: bool, advance: Callable[[float], None]
    ) -> None:
        total = sum(file.size for file in self.to_send) or 1
        superseded = self.gone | {file.name for file in self.to_send if file.name in self.known}
        in_flight: deque[tuple[Job, int]] = deque()
        done = 0

        def finish_one() -> None:
            nonlocal done
            job, size = in_flight.popleft()
            result = client.result(
                job, UploadResult, lambda share: advance((done + size * share) / total)
            )
            done += size
            self.counts.update(result.model_dump(exclude={"files"}))
            self.folder.failures |= {each.file: each.error for each in result.files if each.error}

        for options, batch in self._batches():
            files = {file.name: file.read() for file in batch}
            job = client.upload(
                collection, files, options, self.source, mirrored, sorted(superseded)
            )
            superseded -= files.keys()
            in_flight.append((job, sum(file.size for file in batch)))
            if len(in_flight) == _IN_FLIGHT:
                finish_one()
        while in_flight:
            finish_one()

    def _batches(self) -> Iterator[tuple[ReadOptions, list[LocalFile]]]:
        by_options = defaultdict(list)
        for file in self.to_send:
            by_options[self.options_for(file.name).model_dump_json()].append(file)
        for files in by_options.values():
            options, batch, size = self.options_for(files[0].name), list[LocalFile](), 0
            for file in files:
                if batch and (size + file.size > _BATCH_BYTES or len(batch) == _BATCH_FILES):
                    yield options, batch
                    batch, size = [], 0
                batch.append(file)
                size += file.size
            yield options, batch
