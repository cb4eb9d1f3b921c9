"""`twinrank serve`, `demo`, `worker` and `prepare`."""

import gc
import json
import os
import shlex
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Annotated
from urllib.parse import quote

import typer

from twinrank.cli.options import JsonFlag
from twinrank.cli.output import print_result, say
from twinrank.logs import start_logging
from twinrank.settings import Settings

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 picks a free one.")]

_STOP_SECONDS = 28
_EXAMPLE_QUERY = "why does my long-running report keep failing"


def serve(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the service."""
    _run(host, port, with_demo=False)


def demo(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the service with a small support knowledge base loaded as collection `demo`."""
    _run(host, port, with_demo=True)


def worker() -> None:
    """Run jobs from a shared PostgreSQL store, and serve nothing."""
    from twinrank.service import Service

    settings = Settings()
    start_logging(settings, serving=True)
    with closing(Service(settings, serving=False)), _until_stopped():
        say("The worker is ready.")


def prepare(
    embedder: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[@REVISION]", help="One more embedder that a collection uses."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Download and convert the configured models now, so that a later start needs no network."""
    from twinrank.profiles.catalog import Profiles
    from twinrank.service import open_models

    settings = Settings()
    start_logging(settings)
    models = open_models(settings)
    sections = [profile.settings.rerank for profile in Profiles(settings.config_dir).every()]
    rerankers = {name for each in sections for name in (each.model, each.multilingual_model)}
    defaults = dict.fromkeys([settings.embedding_model, settings.multilingual_model])
    cards = [models.embedder(name).card for name in defaults]
    for name, _, revision in (each.partition("@") for each in embedder or ()):
        cards.append(models.embedder(name, revision or None).card)
    cards += [models.reranker(name).card for name in sorted(rerankers)]
    lines = (f"{c.name} is ready: {c.runtime}, {c.precision}, revision {c.revision}" for c in cards)
    print_result(cards, "\n".join(lines), as_json)


def _run(host: str, port: int, *, with_demo: bool) -> None:
    from twinrank.api.server import Server

    settings = Settings()
    start_logging(settings, serving=not with_demo)
    # A search releases the GIL many times, and may wait this long for it each time.
    sys.setswitchinterval(0.0005)
    server = Server(settings, host, port)
    service = server.service
    with server.running(), _until_stopped():
        if with_demo:
            service.load_demo()
        service.warm_up()
        gc.freeze()  # Objects loaded by now are permanent, so the collector can skip them.
        say(f"twinrank is ready at {server.url}", bold=True)
        # A fragment is never sent to a server, so the key stays out of every log.
        say(f"Console:   {server.url}/{f'#key={quote(service.admin_key)}' if with_demo else ''}")
        say(f"API docs:  {server.url}/docs")
        if not settings.admin_key:
            say(f"Admin key: in {settings.admin_key_file}")
        if with_demo:
            say(f"\nTry it:\n\n{_curl(server.url, service.admin_key)}\n")


@contextmanager
def _until_stopped() -> Iterator[None]:
    """After the block, wait for SIGTERM or Ctrl-C. Either may also come during it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        yield
        # A signal that the system hands to another thread is seen only when this one wakes.
        while True:
            time.sleep(0.5)
    # Some steps cannot be interrupted. A forced exit does not harm the store or the indexes.
    last_resort = threading.Timer(_STOP_SECONDS, os._exit, [0])
    last_resort.daemon = True
    last_resort.start()


def _curl(url: str, key: str) -> str:
    return shlex.join(
        [
            *("curl", "-s", f"{url}/v1/collections/demo/search"),
            *("-H", f"Authorization: Bearer {key}"),
            *("-H", "Content-Type: application/json"),
            *("-d", json.dumps({"query": _EXAMPLE_QUERY})),
        ]
    )
