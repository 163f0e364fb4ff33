# SPDX-License-Identifier: GPL-2.0
"""Instructions and seconds to move a file with cmxx, beside rcopy and raw RDMA writes."""

import itertools
import statistics
from functools import cache

from .bench_measure import TIMEOUT, Figure, Measure, instructions_of
from .guest import Guest
from .host import RigError

LARGE, SMALL = 128 << 20, 1 << 10
RCOPY_GAIN, RAW_SHARE = 2.0, 0.9  # the target is either of these
DEVICES = {"rxe": "192.0.2.1", "siw": "198.51.100.1"}
# The listener's arguments and the client's.
OPERATIONS = {"send": ("receive --output copy", "send --file original"),
              "write": ("respond --output copy", "write --file original"),
              "read": ("respond --file original", "read --output copy")}

_PORTS = itertools.count(18000)


def _both_ends(guest: Guest, server: str, client: str, then: str = "wait $!") -> int:
    """All that the two programs cost, from their start. $port is theirs."""
    guest.check("rm -f copy")
    return instructions_of(guest, f"""port={next(_PORTS)}; {server} 2>&1 &
        sleep 2; {client} 2>&1; {then}""")


def _copying(guest: Guest, size: int, server: str, client: str, then: str = "wait $!") -> int:
    for length in SMALL, size:  # the first run reads the programs from the host
        guest.check(f"head -c {length} /dev/urandom >original", TIMEOUT)
        count = _both_ends(guest, server, client, then)
        guest.check("cmp original copy; rm original copy", TIMEOUT)
    return count


@cache
def _rcopy(guest: Guest, device: str, size: int) -> int:
    # Its server never ends by itself.
    return _copying(guest, size, "rcopy -p $port",
                    f"rcopy original {DEVICES[device]}:copy -p $port", "kill $!")


@cache
def _raw_writes(guest: Guest, device: str, size: int) -> int:
    def writing(length: int) -> int:
        return _both_ends(guest, "cmxx-raw-writes $port",
                          f"cmxx-raw-writes $port {DEVICES[device]} {length}")

    writing(SMALL)
    return writing(size)


def judge(ours: float, rcopy: float, raw: float | None) -> Figure:
    """A small file has no raw figure, and must only be no slower than with rcopy."""
    details = {"rcopy": rcopy, "raw_writes": raw}
    note = f"{rcopy / ours:.2f}x as fast as rcopy's {rcopy:,}"
    if raw is None:
        return Figure(ours, details, note, own_target=("1x rcopy", ours <= rcopy))
    met = rcopy / ours >= RCOPY_GAIN or raw / ours >= RAW_SHARE
    return Figure(ours, details, f"{note}, {raw / ours:.0%} as fast as raw writes' {raw:,}",
                  own_target=(f"{RCOPY_GAIN:g}x rcopy or {RAW_SHARE:.0%} raw", met))


def _commands(operation: str) -> tuple[str, str]:
    # The clock of a counted guest leaps whenever the guest is idle.
    server, client = (f"cmxx {arguments} --listen-port $port --timeout 10000000"
                      for arguments in OPERATIONS[operation])
    return server, client


def file(device: str, operation: str, size: int) -> Measure:
    server, client = _commands(operation)

    def measure(guest: Guest) -> Figure:
        ours = _copying(guest, size, server, f"{client} --server-addr {DEVICES[device]}")
        return judge(ours, _rcopy(guest, device, size),
                     _raw_writes(guest, device, size) if size > SMALL else None)
    return measure


def _seconds(client: Guest, server: Guest, listen: str, call: str, size: int) -> float:
    """From the client's start to its exit. A copy, on whichever guest, is checked afterwards."""
    for guest in client, server:
        guest.check(f"""rm -f copy; [ -e {size} ] || seq 99999999 | head -c {size} >{size}
            ln -f {size} original""", TIMEOUT)
    port = next(_PORTS)
    listener = server.start(f"port={port}; exec {listen}")
    server.await_listener(port)
    start, end = client.check(f"""port={port} size={size} start=$EPOCHREALTIME
        {call} >output 2>&1; echo $start $EPOCHREALTIME""", TIMEOUT).split()
    listener.stop()
    copies = sum(guest.run("cmp original copy", TIMEOUT).status == 0 for guest in (client, server))
    if copies != ("copy" in listen + call):
        raise RigError(f"`{call}` left {copies} good copies")
    return float(end) - float(start)


@cache
def _transfer_seconds(client: Guest, server: Guest, listen: str, call: str, size: int) -> float:
    """The median of five, less what starting and connecting take."""
    def median(length: int) -> float:
        return statistics.median(_seconds(client, server, listen, call, length) for _ in range(5))

    start_up = median(SMALL)
    return round(median(size) - start_up, 2)


def file_between_guests(operation: str, size: int) -> Measure:
    listen, call = _commands(operation)

    def measure(client: Guest, server: Guest) -> Figure:
        def seconds(listener: str, caller: str) -> float:
            return _transfer_seconds(client, server, listener, caller, size)

        return judge(seconds(listen, f"{call} --server-addr {server.address}"),
                     seconds("rcopy -p $port", f"rcopy original {server.address}:copy -p $port"),
                     seconds("cmxx-raw-writes $port",
                             f"cmxx-raw-writes $port {server.address} $size"))
    return measure
