"""`twinrank sources`."""

import json

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag
from twinrank.cli.output import print_rows
from twinrank.domain.sources import ROOT, Source


def sources(collection: CollectionOption, as_json: JsonFlag = False) -> None:
    """List a collection's sources, with the settings that every load of them uses."""
    with connect() as client:
        listed = client.sources(collection)
    rows = ((each.name, each.folder or "", as_flags(each)) for each in listed)
    print_rows({"sources": listed}, ("source", "folder", "settings"), rows, as_json)


def as_flags(source: Source) -> str:
    """A source's settings, as the flags of `twinrank ingest` that give them."""
    parts = []
    for subfolder, settings in source.settings.items():
        values = settings.model_dump(exclude_defaults=True)
        flags = [f"--{field}-column {name!r}" for field, name in values.pop("columns", {}).items()]
        for name, rule in values.pop("folder_access", {}).items():
            flags.append(f"--folder-access '{name}={json.dumps(rule, ensure_ascii=False)}'")
        for name, value in values.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            flags.append(f"--{name.replace('_', '-')} '{text}'")
        parts.append(" ".join(flags) + ("" if subfolder == ROOT else f" for {subfolder}/"))
    return "; ".join(parts)
