"""Runs the application under uvicorn."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from twinrank.api.app import create_app
from twinrank.domain.errors import Conflict, Unavailable
from twinrank.service import Service
from twinrank.settings import Settings

# At shutdown, requests get the first time to finish, and are cancelled by the second.
_FINISH_SECONDS, _DRAIN_SECONDS = 20, 23
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class Server:
    """The service behind a listening socket. Local commands find it through the data dir."""

    def __init__(self, settings: Settings, host: str, port: int) -> None:
        self.service = Service(settings)
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=2048)
        except OSError as error:
            self.service.close()
            raise Conflict(
                f"cannot listen on {host}:{port} ({error}); try another --port"
            ) from None
        # Connections inherit it. asyncio sets it only on sockets that it has made itself.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = _ANY_ADDRESS.get(host, host)
        self.url = f"http://{f'[{host}]' if ':' in host else host}:{self._socket.getsockname()[1]}"
        config = uvicorn.Config(
            create_app(self.service),
            # uvloop accepts one connection per iteration. Under overload the others would wait in
            # the backlog, instead of getting a degraded reply or a 503.
            loop="asyncio",
            # Else a request would inherit the deadline of the last one on its connection.
            reset_contextvars=True,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        self._uvicorn = uvicorn.Server(config)
        settings.address_file.write_text(self.url)

    @contextmanager
    def running(self) -> Iterator["Server"]:
        """Serve from a thread. On leaving, requests in flight finish and the service closes."""
        thread = threading.Thread(target=self._uvicorn.run, args=[[self._socket]], name="server")
        thread.start()
        try:
            while not self._uvicorn.started:
                if not thread.is_alive():
                    raise Unavailable("the server failed to start")
                time.sleep(0.005)
            yield self
        finally:
            self._uvicorn.should_exit = True
            self.service.jobs.stop()
            thread.join(_FINISH_SECONDS)
            self.service.requests.stop()
            thread.join()
            self._socket.close()
            self.service.settings.address_file.unlink(missing_ok=True)
            self.service.close()
