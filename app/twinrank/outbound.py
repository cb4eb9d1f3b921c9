"""HTTP calls to configured servers. A call is cancelled with the request or job that made it."""

import asyncio
import threading
from concurrent.futures import wait
from functools import cache

import httpx2

from twinrank.load import allowance
from twinrank.retries import Outcome

_CHECK_SECONDS = 0.1
_starting = threading.Lock()


def send(http: httpx2.AsyncClient, request: httpx2.Request, seconds: float) -> Outcome:
    """Blocks for at most `seconds` in all, however slowly the reply trickles in."""
    budget = allowance()
    budget.check()
    # A blocking socket cannot be interrupted, and a task can. Cancelling also disconnects.
    with _starting:
        call = asyncio.run_coroutine_threadsafe(_send(http, request, seconds), _loop())
    try:
        while not wait([call], _CHECK_SECONDS).done:
            budget.check()
        return call.result()
    finally:
        call.cancel()


def describe(outcome: Outcome) -> str:
    """Describe an outcome without the server's reply or address, which may hold secrets."""
    if isinstance(outcome, httpx2.Response):
        return f"answered {outcome.status_code}"
    if isinstance(outcome, httpx2.TimeoutException):
        return "did not answer in time"
    return f"cannot be reached ({type(outcome).__name__})"


async def _send(http: httpx2.AsyncClient, request: httpx2.Request, seconds: float) -> Outcome:
    try:
        async with asyncio.timeout(seconds):
            return await http.send(request)
    except TimeoutError:
        return httpx2.TimeoutException("the reply took too long")
    except httpx2.DecodingError:
        return httpx2.RemoteProtocolError("the reply cannot be decompressed")
    except httpx2.TransportError as error:
        return error


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="outbound", daemon=True).start()
    return loop
