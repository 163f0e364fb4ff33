# SPDX-License-Identifier: GPL-2.0
"""hermon-sim's fabric and faults, judged by Linux's mlx4, opensm and the diagnostic tools."""

import os
import re
import signal
import socket
import struct
import subprocess
from dataclasses import replace

import pytest

from programs import ping
from rig import modules, subnet

pytestmark = pytest.mark.devices("mlx4")
slow = pytest.mark.slow

PORT = "/sys/class/infiniband/mlx4_0/ports/1"


def guid(member, node, port=0):
    return f"0x0002c90300{member:02x}{node:02x}{port:02x}"


def fields(listing):
    """The diagnostic tools' `Name:....value` lines."""
    return dict(re.findall(r"^(\w+):\.+(.*)$", listing, re.M))


def lid_of(guest):
    return int(guest.check(f"cat {PORT}/lid"), 16)


def lid_of_switch(guest, member):
    return fields(guest.check(f"smpquery -G portinfo {guid(member, 0)} 0"))["Lid"]


def answered_pings(guest, peer, count, options=""):
    output = guest.run(f"busybox ping -c {count} -i 0.02 -W 2 {options} {peer.address}").output
    return output.count("bytes from")


def await_reachable(guest, peer):
    guest.eventually(f"busybox ping -c 1 -W 1 {peer.address}")


def process_of(model):
    with socket.socket(socket.AF_UNIX) as control:
        control.connect(str(model.control))
        return struct.unpack("3i", control.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0]


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return tmp_path_factory.mktemp("fabric") / "packets.pcap"


@pytest.fixture
def pair(guests, machine, capture):
    """The first runs opensm, which only traps wake, and the second Linux's connection manager."""
    first, second = guests(replace(machine, cpus=1, capture=capture, opensm="--sweep 0"),
                           replace(machine, cpus=1, stack="linux"))
    await_reachable(second, first)
    return first, second


@pytest.fixture
def alone(guests, pool, machine):
    """Call it for a guest that no other test has used or will use."""
    def fresh(**changes):
        pool.release()
        return guests(replace(machine, **changes))[0]

    return fresh


def test_opensm_discovers_and_routes_both_members(pair):
    first, second = pair
    topology = second.check("ibnetdiscover")
    assert set(re.findall(r"^switchguid=(\w+)", topology, re.M)) == {"0x2c90300010000",
                                                                     "0x2c90300020000"}
    assert set(re.findall(r"^caguid=(\w+)", topology, re.M)) == {"0x2c90300010100",
                                                                 "0x2c90300020100"}
    assert f"sm lid {lid_of(first)} " in second.check("sminfo")
    route = second.check(f"ibtracert {lid_of(second)} {lid_of(first)}")
    assert re.findall(r"-> \w+ port {(\w+)}", route) == [guid(2, 0), guid(1, 0), guid(1, 1, 1)]


def test_the_second_port_has_no_cable(pair):
    assert "Polling" in pair[0].check("cat /sys/class/infiniband/mlx4_0/ports/2/phys_state")


def test_data_crosses_the_fabric_and_is_counted(pair, port):
    first, second = pair
    before, seen_before = second.model.counters(), first.model.fabric_counters()
    ping(first, second, first.address, port, "-S 60000")
    new, seen = second.model.counters() - before, first.model.fabric_counters() - seen_before
    assert new["commands.RST2INIT_QP"] == 1
    assert new["mmio.writes"] > new["interrupts"] > 0
    assert new["packets.rc"] > 5 * 60000 // 4096
    assert seen["sa_queries.PathRecord"] >= new["sa_queries.PathRecord"] >= 1
    assert first.model.log() == second.model.log() == ""


def test_tshark_decodes_the_capture(pair, capture, port):
    first, second = pair
    ping(first, second, first.address, port, "-S 333")
    columns = ["_ws.malformed", "frame.len", "infiniband.lrh.pktlen", "infiniband.bth.opcode",
               "infiniband.reth.dmalen", "infiniband.mad.mgmtclass", "icmp.type"]
    # The last packet may be half written, which tshark counts as a failure.
    rows = subprocess.run(["tshark", "-n", "-r", capture, "-Tfields", "-Eoccurrence=f",
                           *(f"-e{column}" for column in columns)],
                          text=True, capture_output=True).stdout.splitlines()
    malformed, sizes, words, opcodes, lengths, classes, icmp = zip(*(row.split("\t")
                                                                     for row in rows))
    assert not any(malformed)
    assert [int(size) for size in sizes] == [4 * int(count) + 2 for count in words]
    send, write, read, read_response, ack, datagram = "4", "10", "12", "16", "17", "100"
    assert {send, write, read, read_response, ack, datagram} <= set(opcodes)
    assert "333" in lengths
    assert {0x81, 0x03, 0x07} <= {int(number, 0) for number in classes if number}
    assert {"8", "0"} <= set(icmp)


def test_dropped_packets_are_lost(pair):
    first, second = pair
    second.check(f"ip neighbour change {first.address} dev net0 nud permanent")
    before = second.model.counters()
    second.model.apply("--affect mad --drop-next 1")
    second.run(f"perfquery -t 100 {lid_of(first)} 1")  # whether it tries again is a race of its own
    second.check(f"perfquery -t 30000 {lid_of(first)} 1")
    assert (second.model.counters() - before)["faults.dropped"] == 1
    second.model.apply("--drop 1")
    assert second.run(f"perfquery -t 50 {lid_of(first)} 1").status != 0
    second.model.apply("--affect ud --drop 50%")
    assert 5 < answered_pings(second, first, 60) < 55


@slow
def test_delayed_packets_are_late_but_in_order(pair, port):
    first, second = pair
    second.model.apply("--affect mad --delay 2s")
    assert second.run(f"perfquery -t 100 {lid_of(first)} 1").status != 0
    second.check(f"perfquery -t 30000 {lid_of(first)} 1")
    before = first.model.counters() + second.model.counters()
    second.model.apply("--affect rc --delay 0 --jitter 5ms")
    ping(first, second, first.address, port, "-S 60000")
    new = first.model.counters() + second.model.counters() - before
    assert new["faults.delayed"] > 0 and new["retransmissions"] == 0


@slow
def test_reliable_connections_outlast_loss_and_late_completions(pair, port):
    first, second = pair
    before = second.model.counters()
    for guest in pair:
        guest.model.apply("--affect rc --drop 3% --delay-completions 2ms")
    command = f"ibv_rc_pingpong -c -e -n 100 -s 8192 -p {port}"
    server = first.start(command)
    first.eventually(f"ss -ltn | grep :{port}")
    assert "100 iters" in second.check(f"{command} {first.address}")
    assert "invalid data" not in server.check()
    assert (second.model.counters() - before)["retransmissions"] > 0


@slow
def test_a_command_fails_as_often_as_asked(pair):
    guest = pair[1]
    guest.model.apply("--fail-command sw2hw_cq,status=3,skip=1,count=2")
    make_queue = "python3 -c 'from pyverbs import cq, device; " \
                 "cq.CQ(device.Context(name=\"mlx4_0\"), 16)'"
    assert [guest.run(make_queue).status for _ in range(4)] == [0, 1, 1, 0]
    assert guest.check("dmesg").count("command 0x16 failed: fw status = 0x3") == 2


@slow
def test_perfquery_reads_and_clears_counters(pair):
    first, second = pair
    switch = f"-G {guid(2, 0)} 1"
    for target in (f"{lid_of(second)} 1", switch):
        first.check(f"perfquery -R {target}")
        assert answered_pings(second, first, 20, "-s 1000") == 20
        for width in ("", "-x"):
            counters = fields(first.check(f"perfquery {width} {target}"))
            for direction in ("Xmit", "Rcv"):
                assert 20 <= int(counters[f"Port{direction}Pkts"]) < 100
                assert 20 * 250 < int(counters[f"Port{direction}Data"]) < 100 * 250
    assert int(second.check(f"cat {PORT}/counters/port_xmit_packets")) >= 20


@slow
def test_the_agents_refuse_what_makes_no_sense(pair):
    first, second = pair
    assert fields(second.check("smpquery -D nodeinfo 0,1,18"))["Guid"] == guid(1, 0)
    combined = f"smpquery -c nodeinfo {lid_of_switch(second, 2)} 0,18,1"
    assert fields(second.check(combined))["PortGuid"] == guid(1, 1, 1)
    for query in ("-D portinfo 0,1 33", "-D nodeinfo 0,1,33", "-D nodeinfo 0,1,5", "nodeinfo 999",
                  f"switchinfo {lid_of(first)}"):
        assert second.run(f"smpquery -t 100 {query}").status != 0, query
    assert second.model.fabric_counters()["dropped.no_route"] > 0


@slow
def test_a_link_goes_down_and_a_trap_brings_it_back(pair, port):
    first, second = pair
    second.model.apply("--link-down 1")
    second.check(subnet.await_port("mlx4_0", state="DOWN"))
    assert answered_pings(first, second, 1) == 0
    first.eventually("saquery -N | grep -c 'Channel Adapter' | grep -x 1")
    second.model.apply("--link-up 1@200ms")
    second.check(subnet.await_port("mlx4_0"))
    await_reachable(second, first)
    ping(first, second, first.address, port)
    assert second.check(f"cat {PORT}/counters/link_downed").strip() != "0"


@slow
def test_a_switch_port_can_be_disabled(pair):
    first, second = pair
    first.check("ibportstate -D 0,1,19 1 disable")
    second.check(subnet.await_port("mlx4_0", state="DOWN"))
    first.check("ibportstate -D 0,1,19 1 enable")
    await_reachable(first, second)
    assert "ACTIVE" in second.check(f"cat {PORT}/state")


@slow
def test_a_member_that_stops_reading_holds_up_nobody(pair, port):
    first, second = pair
    await_reachable(first, second)
    first.check(f"ip neighbour change {second.address} dev net0 nud permanent")
    frozen = process_of(second.model)
    os.kill(frozen, signal.SIGSTOP)
    try:
        flood = first.start(f"while :; do head -c 1M /dev/zero >/dev/udp/{second.address}/9; done")
        while not first.model.fabric_counters()["dropped.stalled"]:
            first.check("sleep 0.5")
            assert flood.status is None
        flood.stop()
        ping(first, first, first.address, port)
    finally:
        os.kill(frozen, signal.SIGCONT)
    await_reachable(first, second)
    ping(first, second, first.address, port + 1000)


@slow
def test_a_management_key_guards_a_port(alone):
    guest = alone(opensm=None)
    guest.check(f"""printf 'm_key 0x1234\\nm_key_protection_level 2\\n' >opensm.conf
        {subnet.start_opensm("--config /run/opensm.conf")}
        {subnet.await_port("mlx4_0")}""")
    assert guest.run("smpquery -t 100 -D portinfo 0,1 0").status != 0
    assert int(fields(guest.check("smpquery -y 0x1234 -D portinfo 0,1 0"))["MkeyViolations"]) > 0


@slow
def test_members_come_and_go_in_any_order(alone):
    guest = alone(opensm="--sweep 0")

    def await_switches(*members):
        expected = " ".join(guid(member, 0) for member in members)
        guest.eventually(f"saquery -N | grep -o 'node_guid.*0000$' | grep -o '0x.*' | sort | xargs"
                         f" | grep -x '{expected}'")

    def join():
        return subprocess.Popen([modules.build_tools() / "hermon-sim", "--fabric",
                                 guest.model.fabric, "--", "sh", "-c", "exec cat"],
                                stdin=subprocess.PIPE)

    with join() as earlier:
        await_switches(0, 1)
        with join():
            await_switches(0, 1, 2)
            earlier.kill()
            await_switches(1, 2)
            with join():
                await_switches(0, 1, 2)
    await_switches(1)


@slow
@pytest.mark.older_kernel
def test_two_cards_with_two_ports(alone, port):
    guest = alone(devices=("mlx4", "mlx4"), model_options=("--ports", "2"))
    for card in (0, 1):
        guest.check(subnet.await_port(f"mlx4_{card}", port=2))
    assert guest.check("ibstat -p").split() == [guid(1, card, number) for card in (1, 2)
                                                for number in (1, 2)]
    command = f"ibv_rc_pingpong -c -e -n 20 -p {port}"
    server = guest.start(f"{command} -d mlx4_0 -i 1")
    guest.eventually(f"ss -ltn | grep :{port}")
    guest.check(f"{command} -d mlx4_1 -i 2 localhost")
    assert "invalid data" not in server.check()
    assert guest.model.counters(card=1)["packets.rc"] >= 20

    guest.model.apply("--card 1 --link-down 2")
    guest.check(subnet.await_port("mlx4_1", port=2, state="DOWN"))
    assert guest.check("cat /sys/class/infiniband/*/ports/*/state").count("ACTIVE") == 3


@slow
def test_the_driver_recovers_from_dead_firmware(alone):
    guest = alone(opensm=None)
    guest.model.apply("--catastrophic-error")
    guest.eventually("dmesg | grep 'mlx4_restart_one was ended, ret=0'")
    assert guest.model.counters()["commands.INIT_HCA"] == 2


@slow
def test_an_ignored_command_is_never_answered(alone):
    guest = alone(opensm=None)
    guest.model.apply("--ignore-command mad_ifc")
    guest.start(f"cat {PORT}/state")
    guest.eventually("dmesg | grep 'command 0x24 timed out'", timeout=300)


@slow
def test_a_seed_decides_which_packets_are_lost(alone):
    def losses(seed):
        guest = alone(opensm=None, model_options=(f"--seed={seed}", "--affect=smp", "--drop=0.5"))
        guest.check(subnet.await_port("mlx4_0", state="INIT"))
        totals = []
        for sent in range(1, 13):
            guest.run("smpdump -t 20 -D 0,1 0x11")  # it never tries again
            counters = guest.model.counters()
            assert counters["packets.smp"] == sent
            totals.append(counters["faults.dropped"])
        return totals

    assert losses(1) == losses(1) != losses(2)


@slow
def test_instruction_counts_repeat(alone):
    guest = alone(counted=True, poisoned=False)

    def instructions(port):
        # Real-time priority keeps the fair scheduler's own choices out of the count.
        command = f"chrt -f 1 ibv_rc_pingpong -e -n 2000 -p {port}"
        output = guest.check(f"""{command} >/dev/null &
            until ss -ltn | grep -q :{port}; do sleep 0.1; done
            {command} localhost; wait""")
        return float(re.search(r"([\d.]+) usec/iter", output)[1])

    _, *warm = map(instructions, range(7000, 7004))
    assert max(warm) < 1.02 * min(warm)
