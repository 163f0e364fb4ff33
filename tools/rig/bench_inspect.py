# SPDX-License-Identifier: GPL-2.0
"""Instructions for cmxx list, why, stats and status on a host that has many ids."""

from functools import cache

from .bench_measure import TIMEOUT, Figure, Measure, instructions_of
from .guest import Guest
from .host import RigError

IDS = 100_000
MOST_INSTRUCTIONS = 2e9
COMMANDS = {"list": "list", "list-json": "list --json", "list-filtered": "list --listening",
            "why": "why", "stats": "stats", "status": "status"}


@cache
def _figures(guest: Guest) -> dict[str, int]:
    """The ids take long to make, so all the commands share them. `why` gets one full ring."""
    guest.check("cmxx-steps tcp $(seq -f 'bind 192.0.2.99 %g' 2001 2256)")
    for arguments in COMMANDS.values():  # reads their files from the host
        guest.check(f"cmxx {arguments} >/dev/null", TIMEOUT)
    holder = guest.start(f"""cmxx bench probe command --among {IDS} --count 1 --timeout 10000000 \\
        --command 'kill -STOP $PPID; echo holding'""")
    try:
        holder.await_output("holding", TIMEOUT)
        if (listed := int(guest.check("cmxx list --no-header | wc -l", TIMEOUT))) != IDS:
            raise RigError(f"cmxx list shows {listed} of {IDS} ids")
        return {arguments: instructions_of(guest, f"cmxx {arguments}")
                for arguments in COMMANDS.values()}
    finally:
        holder.stop()


def command(arguments: str) -> Measure:
    def measure(guest: Guest) -> Figure:
        count = _figures(guest)[arguments]
        return Figure(count, own_target=(f"{MOST_INSTRUCTIONS:,.0f}", count <= MOST_INSTRUCTIONS))
    return measure
