# SPDX-License-Identifier: GPL-2.0
"""A second guest on the cable sends CM messages with ever new ids, and completes nothing."""

import re
import signal
import subprocess
from collections import Counter
from dataclasses import replace

import pytest

from programs import cm_counters, ping
from rig import memory, modules

pytestmark = [pytest.mark.slow, pytest.mark.devices("rxe"),
              pytest.mark.usefixtures("debian_kernel")]

FLOODER = "192.0.2.66"
UNLISTENED = 6999
# One sender's pending requests, of which lobbies take half. One in the backlog has three objects.
SHARE, BACKLOG = 32768, 1024
LOBBY = SHARE // 2
MOST_OBJECTS = LOBBY + 3 * BACKLOG + 16
# A request in a lobby takes 2 KiB. While the flood lasts, answers wait to be sent (1 KiB each), and
# those rejected in the last 2 s are remembered.
MOST_BYTES, MOST_PASSING_BYTES = LOBBY * 2048 + (8 << 20), 16384 * 1024 + 131072 * 448


def prepare(guests, server_machine, client_machine):
    """Answers to the flooder go to a MAC that nobody has, or its guest's CM would reject them."""
    modules.build_tools()
    server, client = guests(server_machine, client_machine)
    client.check(f"ip address replace {FLOODER}/24 dev net0")
    server.check(f"ip neighbour replace {FLOODER} lladdr 02:00:00:00:00:66 dev net0")
    client.eventually("grep -x '.*:ffff:c000:0242' /sys/class/infiniband/rxe0/ports/1/gids/* -s"
                      " | grep .")
    return server, client


@pytest.fixture
def ends(guests, machine):
    plain = replace(machine, cpus=1, poisoned=False, kernel_arguments=memory.KERNEL_ARGUMENTS)
    server, client = prepare(guests, plain, plain)
    memory.await_our_objects(server, at_most=0)
    return server, client


def listen(guest, port, options=""):
    listener = guest.start(f"exec cmxx bench --listen --address $ADDRESS --port {port} {options}")
    listener.await_output("listening")
    return listener


def flood(server, count, *ports):
    return f"limits-test flood {FLOODER} {server.address} {count} {' '.join(map(str, ports))}"


def lives(server, port, count):
    return f"cmxx bench --server-addr {server.address} --port {port} --warmup 0 --count {count}"


def test_flood_leaves_memory_and_log_bounded(ends, device, port):
    server, client = ends
    stalled = listen(server, port)
    server.send(job=stalled.number, signal=signal.SIGSTOP)
    server.check("dmesg --clear")
    at_rest, before = memory.usage(server), cm_counters(server, device)

    def counted(name):
        return cm_counters(server, device)[name] - before[name]

    # Two thirds of the requests are for the listener: more than twice what it may hold.
    while counted("cm_rx_msgs/req") < 5 * LOBBY:
        client.check(flood(server, 40000, port, port, UNLISTENED))
        assert memory.usage(server).total - at_rest.total <= MOST_BYTES + MOST_PASSING_BYTES
    server.check("sleep 3")  # a rejected request is remembered for 2 s
    held = memory.usage(server)
    print(f"{held.our_objects} objects and {held.total - at_rest.total} bytes",
          f"after {counted('cm_rx_msgs/req')} requests: {held.growth_since(at_rest)}")
    assert held.our_objects <= MOST_OBJECTS
    assert held.total - at_rest.total <= MOST_BYTES
    for name in ("overload", "malformed", "unexpected"):
        assert counted(f"cm_rx_drops/{name}") > 0, name
    assert counted("cm_tx_msgs/rej") > 0
    # ib_core logs each of these itself, before any CM sees the packet.
    logged = [line for line in server.check("dmesg").splitlines()
              if "ib_core: MAD received with unsupported base version" not in line]
    assert logged[20:] == []

    stalled.stop()
    memory.await_our_objects(server, at_most=0)
    left = memory.usage(server)
    assert left.total - at_rest.total <= 2 << 20, left.growth_since(at_rest)


@pytest.mark.parametrize("target", ["another-port", "the-same-port"])
def test_client_connects_during_a_flood(ends, device, target, port):
    server, client = ends
    listen(server, port)
    flooded = port if target == "the-same-port" else port + 1000
    if flooded != port:
        server.send(job=listen(server, flooded).number, signal=signal.SIGSTOP)
    enough = cm_counters(server, device)["cm_rx_msgs/req"] + 2 * SHARE
    flooder = client.start(f"exec {flood(server, 1 << 31, flooded, flooded, UNLISTENED)}")
    server.eventually(f"test $(cat /sys/class/infiniband/{device}/ports/1/cm_rx_msgs/req)"
                      f" -gt {enough}", timeout=300)
    print(client.check(f"{lives(server, port, 20)} --in-flight 20", timeout=300))
    assert flooder.status is None
    ids = int(re.search(r"cm_id (\d+)", server.check("rdma resource"))[1])
    print(f"{ids} ids; {cm_counters(server, device)['cm_rx_drops/overload']} dropped")
    # A request that has ended is pending no more, but has its id until the program destroys it.
    assert ids <= SHARE + SHARE // 8


# For each message, from IBA 12.6 and 12.11: its reserved bits by the payload's byte, and where
# the part begins that these programs give no value.
_PATH_RESERVED = {36 + 2: 0x0f, 36 + 3: 0xc0, 42: 0x07, 43: 0x07}
MESSAGES = {
    0x10: ("REQ", {4: 0xff, **dict.fromkeys([*range(24, 28), *range(96, 140)], 0xff),
                   **{52 + at: bits for at, bits in _PATH_RESERVED.items()}, 141: 0x0f}, 177),
    0x11: ("MRA", {8: 0x3f, 9: 0x07}, 10),
    0x12: ("REJ", {8: 0x3f, 9: 0x01}, 12),
    0x13: ("REP", {27: 0x0f}, 36),
    0x14: ("RTU", {}, 8),
    0x15: ("DREQ", {11: 0xff}, 12),
    0x16: ("DREP", {}, 8),
    0x17: ("SIDR_REQ", {6: 0xff, 7: 0xff, 17: 0x0f}, 53),
    0x18: ("SIDR_REP", {}, 24),
}


def stray_bits(mad):
    """The message's name, and the offsets in the MAD of bytes that should be zero and are not."""
    name, reserved, unused = MESSAGES[int.from_bytes(mad[16:18])]
    if name == "REJ":
        unused += mad[24 + 9] >> 1  # its additional information
    masks = {**dict.fromkeys([4, 5, 6, 7, 18, 19, *range(24 + unused, 256)], 0xff),
             **{24 + at: bits for at, bits in reserved.items()}}
    return name, [at for at, bits in masks.items() if mad[at] & bits]


@pytest.mark.disruptive
def test_no_stray_byte_reaches_the_wire(guests, machine, port, tmp_path):
    """New memory is full of poison here, and the flood's noise has been through it as well."""
    capture = tmp_path / "cable.pcap"
    server, client = prepare(guests, replace(machine, cpus=1, capture=capture),
                             replace(machine, cpus=1))
    listen(server, port)
    listen(server, port, "--datagram")
    server.send(job=listen(server, port + 1000).number, signal=signal.SIGSTOP)
    client.check(f"""{flood(server, 2000, port, port + 1000, UNLISTENED)}
        {lives(server, port, 20)}; {lives(server, port, 5)} --qp
        {lives(server, port, 5)} --datagram""")
    ping(server, client, server.address6, port + 2000)

    packets = subprocess.run(
        ["tshark", "-n", "-r", capture, "-Tfields", "-eudp.payload", "-Y",
         f"infiniband.mad.mgmtclass == 7 && !(ip.src == {FLOODER}) && !icmp"],
        text=True, capture_output=True).stdout.split()
    transport_headers = 20
    found = [stray_bits(bytes.fromhex(packet)[transport_headers:]) for packet in packets]
    print(Counter(name for name, _ in found))
    assert {name for name, _ in found} == {name for name, _, _ in MESSAGES.values()}
    assert {(name, at) for name, offsets in found for at in offsets} == set()
