# SPDX-License-Identifier: GPL-2.0
"""One guest for each CPU, across all processes: a starved guest fails tests with timeouts."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from .host import CACHE, CPUS, locked, say

SLOTS = max(CPUS, 2)  # a pair must fit


@contextmanager
def reserved(count: int) -> Iterator[None]:
    """Waits for room. A caller that holds slots must not ask for more."""
    directory = CACHE / "slots"
    with ExitStack() as files:
        # Only the head of the queue collects slots, so two pairs never hold one each.
        with locked(directory / "queue"):
            others = [files.enter_context(open(directory / str(n), "w")) for n in range(SLOTS)]
            polls = 0
            while True:
                for slot in list(others):
                    with suppress(BlockingIOError):
                        if SLOTS - len(others) < count:
                            fcntl.flock(slot, fcntl.LOCK_EX | fcntl.LOCK_NB)
                            others.remove(slot)
                if SLOTS - len(others) == count:
                    break
                if polls == 0:
                    say(f"Waiting for another guest to end: this host runs {SLOTS} at once")
                polls += 1
                time.sleep(0.2)
        yield
