"""Long scans in short steps, so that they stop at a deadline and let other threads run."""

import time
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

from twinrank.load import allowance

Item = TypeVar("Item")

BATCH_ITEMS = 4096


def batches(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, BATCH_ITEMS)):
        yield batch
        if len(batch) == BATCH_ITEMS:
            allowance().check()
            # Otherwise a search waits out the switch interval each time that it needs the GIL.
            time.sleep(0)
