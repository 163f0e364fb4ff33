# SPDX-License-Identifier: GPL-2.0
"""The same raw commands on Linux's modules and on ours get the same answers, or differ on purpose.

CMXX_SEEDS=1000-1999 walks other seeds. To see one's transcript, run `ucm-test walk --seed N` in a
guest with one CPU, after the script in ucm_guest.py.
"""

import os
import re
from dataclasses import dataclass

import pytest

from rig import Machine, boot, modules
from ucm_guest import counts_in, network_script, scenario

pytestmark = pytest.mark.xdist_group("differential")

FIRST, LAST = map(int, os.environ.get("CMXX_SEEDS", "0-39").split("-"))
SEEDS = range(FIRST, LAST + 1)
# rxe comes last and stays: on Linux's modules a migration leaks a GID, and the removal would warn.
KINDS = ("siw", "rxe")


@dataclass(frozen=True)
class Difference:
    """What a scenario prints on each stack. The walks step around these."""

    linux: str
    ours: str
    kind: str = "rxe"
    with_siw_too: bool = False


DELIBERATE = {
    "full-backlog": Difference("requests: 1 2; clients: []", "requests: 1 2 3 4 5; clients: []"),
    "full-backlog-closes": Difference("destroy: ok; answered: 2", "destroy: ok; answered: 5"),
    "unread-request-is-hidden": Difference("unread: ok; read: ok", "unread: ENOENT; read: ok"),
    "requests-follow-listener": Difference("accept: EINVAL; client: []",
                                           "accept: ok; client: [CONNECT_RESPONSE]"),
    "failed-bind-leaves-no-trace": Difference("bind: ENODEV; resolve: [ADDR_ERROR -19]",
                                              "bind: ENODEV; resolve: [ADDR_RESOLVED]"),
    "failed-resolve-leaves-no-trace": Difference(
        "resolve: EINVAL; destination: [2001:db8::1%0]:9000; "
        "twice: [ADDR_ERROR -19, ADDR_ERROR -19]",
        "resolve: EINVAL; destination: 0.0.0.0:0; twice: [ADDR_ERROR -19, ADDR_RESOLVED]"),
    "migration-without-alternate": Difference("notify: ok; server: [ESTABLISHED]",
                                              "notify: ok; server: [ESTABLISHED, DISCONNECTED]"),
    "scope-is-honoured": Difference("resolve: ok", "resolve: ENETUNREACH"),
    "one-device-cannot-listen": Difference("listen: EADDRINUSE", "listen: ok", with_siw_too=True),
    "loopback": Difference("resolve: EINVAL; events: []",
                           "resolve: ok; events: [ADDR_RESOLVED]", "siw"),
    "failed-connect-keeps-destination": Difference(
        "client: [REJECTED -104]; destination: 0.0.0.0:0",
        "client: [REJECTED -104]; destination: 192.0.2.1:9000", "siw"),
}

_ADDRESS_COMMANDS = ("create_id", "destroy_id", "bind", "bind_ip", "resolve_ip", "resolve_addr",
                     "resolve_route", "query", "query_route", "set_option", "migrate_id", "listen")
_CONNECTION_COMMANDS = ("connect", "accept", "reject", "disconnect", "notify", "init_qp_attr",
                        "get_event")
_GROUP_COMMANDS = ("join_mcast", "join_ip_mcast", "leave_mcast")
_ON_BOTH = (
    *(f"{command} ok" for command in _ADDRESS_COMMANDS + _CONNECTION_COMMANDS),
    *(f"{command} failed" for command in (*_ADDRESS_COMMANDS, *_CONNECTION_COMMANDS,
                                          *_GROUP_COMMANDS, "get_option", "unknown")),
    *(f"option {number}" for number in range(4)), "own path", "close",
    "older_struct", "short_input", "long_input", "input_past_end", "partial_header", "unreadable",
    "short_output", "long_output", "unwritable", "unknown_handle", "stale_handle", "other_channel",
    "EADDRINUSE", "EADDRNOTAVAIL", "EFAULT", "EINVAL", "ENODEV", "ENOENT", "ENOSPC", "ENOSYS",
    "ADDR_RESOLVED", "ADDR_ERROR datagram", "ROUTE_RESOLVED", "CONNECT_REQUEST", "ESTABLISHED",
    "DISCONNECTED", "REJECTED")
MUST_HAPPEN = {
    "siw": _ON_BOTH,
    "rxe": (*_ON_BOTH, *(f"{command} ok" for command in _GROUP_COMMANDS), "ready to send",
            "CONNECT_RESPONSE", "TIMEWAIT_EXIT", "CONNECT_REQUEST datagram",
            "ESTABLISHED datagram", "UNREACHABLE datagram", "MULTICAST_JOIN datagram",
            *(f"REJECTED {reason}" for reason in (8, 10, 28, 35))),
}


def observe(guest, kind):
    """The walks' output, and each scenario's by its name."""
    guest.check(network_script(kind))
    seen = {kind: guest.check(f"ucm-test walk --seed {FIRST} --count {len(SEEDS)}",
                              timeout=60 + 3 * len(SEEDS))}
    for name, difference in DELIBERATE.items():
        if difference.kind == kind:
            if difference.with_siw_too:
                guest.check("modprobe siw; rdma link add siw0 type siw netdev bare")
            seen[name] = scenario(guest, name)
    return seen


@pytest.fixture(scope="module")
def seen(request):
    """By stack, with one boot for each."""
    modules.build_tools()
    kernel = request.config.getoption("kernel") or "6.12"
    by_stack = {}
    for stack in modules.STACKS:
        with boot(Machine(kernel, stack, cpus=1, poisoned=True)) as guest:
            by_stack[stack] = {name: text for kind in KINDS
                               for name, text in observe(guest, kind).items()}
            if stack == "ours":
                guest.check("rdma link delete rxe0")
    return by_stack


def transcripts(output):
    return [text.splitlines()
            for text in re.split(r"^seed \d+\n", output.split("coverage\n")[0], flags=re.M)[1:]]


def first_difference(seed, linux, ours):
    """From there on the two walks take different turns. Leads up to it with the id's history."""
    at = next(n for n, (one, other) in enumerate(zip([*linux, ""], [*ours, ""])) if one != other)
    names = set(re.findall(r"#\d+ ", "".join(linux[at - 1:at + 1] + ours[at:at + 1])))
    history = [line[:100] for line in linux[:at] if any(name in line for name in names)]
    return "\n".join([f"seed {seed}, line {at + 1}:", *history[-12:],
                      f"Linux: {linux[at:at + 1]}", f"ours:  {ours[at:at + 1]}"])


@pytest.mark.parametrize("kind", KINDS)
def test_same_transcripts(seen, kind):
    walks = zip(SEEDS, transcripts(seen["linux"][kind]), transcripts(seen["ours"][kind]),
                strict=True)
    if differences := [first_difference(*walk) for walk in walks if walk[1] != walk[2]]:
        pytest.fail("\n\n".join([f"{len(differences)} of {len(SEEDS)} differ", *differences[:12]]),
                    pytrace=False)


@pytest.mark.parametrize("kind", KINDS)
def test_walks_go_deep(seen, kind):
    coverage = seen["linux"][kind].split("coverage\n")[1]
    print(coverage)
    counts = counts_in(coverage)
    assert [what for what in MUST_HAPPEN[kind] if counts.get(what, 0) < 2] == []
    assert counts["ESTABLISHED"] >= len(SEEDS) // 2
    # Two stacks on a device that an early walk has broken would agree about everything.
    assert any("CONNECT_REQUEST" in line
               for lines in transcripts(seen["linux"][kind])[-5:] for line in lines)


@pytest.mark.parametrize("name", DELIBERATE)
def test_deliberate_difference(seen, name):
    expected = DELIBERATE[name]
    assert (seen["linux"][name], seen["ours"][name]) == (expected.linux, expected.ours)
