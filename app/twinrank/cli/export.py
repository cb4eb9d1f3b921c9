"""`twinrank export`."""

import json
import os
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, TextIO

import typer

from twinrank.cli.connection import connect
from twinrank.cli.options import CollectionOption, JsonFlag
from twinrank.cli.output import print_result
from twinrank.domain.documents import Document


def export(
    collection: CollectionOption,
    file: Annotated[Path | None, typer.Argument(help="Left out, standard output.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Write every document, with its access rule, as JSON Lines that `ingest` reads back."""
    with connect() as client:
        if file is None:
            _write(client.documents(collection), sys.stdout)
            return
        # The file appears only when complete, and is private because it holds restricted text.
        draft = file.with_name(f".{file.name}.part")
        private = partial(os.open, mode=0o600)
        with open(draft, "w", encoding="utf-8", opener=private) as output:
            count = _write(client.documents(collection), output)
        draft.replace(file)
    result = {"documents": count, "file": str(file)}
    print_result(result, f"Wrote {count:,} documents to {file}.", as_json)


def _write(documents: Iterable[Document], output: TextIO) -> int:
    count = 0
    for document in documents:
        fields = {name: value for name, value in document.model_dump().items() if value is not None}
        print(json.dumps(fields), file=output)
        count += 1
    return count
