"""Bounded load on a server on loopback, from a client light enough to leave it the cores."""

import asyncio
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import httpx2
import numpy as np

from bench.servers import KEY


@dataclass(frozen=True)
class Answer:
    status: int
    seconds: float
    degraded: bool


class Traffic:
    def __init__(self, http: httpx2.Client, path: str, requests: Iterator[dict[str, Any]]) -> None:
        self._port, self._path, self._requests = http.base_url.port, path, requests

    def closed_loop(self, clients: int, seconds: float) -> list[Answer]:
        """Each client asks again as soon as it is answered."""

        async def client(end: float) -> list[Answer]:
            answers = []
            while time.monotonic() < end:
                answers.append(await self._ask())
            return answers

        async def run() -> list[Answer]:
            end = time.monotonic() + seconds
            return [
                a
                for each in await asyncio.gather(*(client(end) for _ in range(clients)))
                for a in each
            ]

        return asyncio.run(run())

    def open_loop(self, rate: float, seconds: float) -> list[Answer]:
        """Requests come at a fixed rate, however slow the answers."""

        async def at(delay: float) -> Answer:
            await asyncio.sleep(delay)
            return await self._ask()

        async def run() -> list[Answer]:
            return await asyncio.gather(*(at(n / rate) for n in range(int(rate * seconds))))

        return asyncio.run(run())

    async def _ask(self) -> Answer:
        body = json.dumps(next(self._requests))
        lines = [
            f"POST {self._path} HTTP/1.1",
            "Host: bench",
            f"Authorization: Bearer {KEY}",
            "Connection: close",
        ]
        lines += ["Content-Type: application/json", f"Content-Length: {len(body)}", "", body]
        start = time.perf_counter()
        reader, writer = await asyncio.open_connection("127.0.0.1", self._port)
        writer.write("\r\n".join(lines).encode())
        reply = await reader.read()
        writer.close()
        return Answer(int(reply[9:12]), time.perf_counter() - start, b'"degraded":["' in reply)


def milliseconds(answers: list[Answer], percentile: float) -> float:
    return float(
        np.percentile([each.seconds * 1000 for each in answers if each.status == 200], percentile)
    )
