"""Sources: the folders that files come from, and the settings that every load of them uses."""

from pathlib import PurePosixPath
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field

from twinrank.domain import limits
from twinrank.domain.access import Access, narrowest, require_overlap
from twinrank.domain.files import Note, PathText, ReadOptions, SourceName
from twinrank.domain.shapes import Reply, Strict, text_within

ROOT = "."

FolderName = Annotated[PathText, AfterValidator(lambda name: name.strip("/").lower())]
Subfolder = Annotated[PathText, AfterValidator(lambda path: PurePosixPath(path).as_posix())]


def has_folder(file: str, folder_name: str) -> bool:
    return f"/{folder_name}/" in f"/{PurePosixPath(file).parent}/".lower()


class FolderSettings(ReadOptions):
    folder_fields: Annotated[str, text_within(1024)] | None = None
    """Metadata fields named after the first folders of each path, such as `locale/product`."""
    folder_access: dict[FolderName, Access] = Field(default_factory=dict)
    """A rule for everything under a folder of each name."""

    def updated(self, given: Self) -> Self:
        rules = {"folder_access": self.folder_access | given.folder_access}
        return super().updated(given.model_copy(update=rules))

    def rules_for(self, file: str) -> list[Access]:
        """The folder rules that cover a file."""
        return [rule for name, rule in self.folder_access.items() if has_folder(file, name)]


class Source(Reply):
    name: str
    folder: str | None = None
    """Where `twinrank ingest` last found it."""
    settings: dict[str, FolderSettings] = Field(default_factory=dict)
    """By the subfolder that they were given for. `.` is the whole source."""

    def options_for(self, file: str) -> ReadOptions:
        """How a file is read. Settings of a deeper folder win, and all access rules apply."""
        options, rules, path = ReadOptions(), list[Access | None](), PurePosixPath(file)
        for folder in reversed(path.parents):
            if settings := self.settings.get(folder.as_posix()):
                below = path.relative_to(folder)
                fields = zip(
                    (settings.folder_fields or "").split("/"), below.parent.parts, strict=False
                )
                options = options.updated(
                    ReadOptions.checked(
                        metadata=settings.metadata | {name: part for name, part in fields if name},
                        columns=settings.columns,
                        date_order=settings.date_order,
                    )
                )
                rules += [settings.access, *settings.rules_for(below.as_posix())]
        require_overlap(*rules)
        return options.model_copy(update={"access": narrowest(*rules)})


class SourceChange(Source):
    notes: list[Note] = Field(default_factory=list)
    """The documents that the change has opened, or has hidden from everyone."""


class SourceList(Reply):
    sources: list[Source]


class SourceRequest(Strict):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "name": "handbook",
                    "settings": {ROOT: {"folder_access": {"internal": {"allow": ["group:staff"]}}}},
                }
            ]
        }
    )

    name: SourceName
    folder: PathText | None = None
    """Its absolute path. Sources that are named after a path inside it become part of it."""
    formerly: PathText | None = None
    """The name that it had until now."""
    settings: dict[Subfolder, FolderSettings] = Field(
        default_factory=dict, max_length=limits.SOURCE_FOLDERS
    )
    """Those to change, by subfolder. What is left out stays as it is."""
    replace: bool = False
    """Drop the earlier settings of the subfolders that are named."""

    def applied_to(self, source: Source) -> Source:
        settings = dict(source.settings)
        for folder, given in self.settings.items():
            earlier = None if self.replace else settings.get(folder)
            settings[folder] = (earlier or FolderSettings()).updated(given)
        kept = {folder: each for folder, each in settings.items() if each != FolderSettings()}
        return Source(name=self.name, folder=self.folder or source.folder, settings=kept)
