# SPDX-License-Identifier: GPL-2.0
"""Two guests on one InfiniBand fabric: one under test, and one on Linux's modules."""

import subprocess
from dataclasses import replace

import pytest

from programs import connect_by_gid, exchange, on_cards, ping
from rig import subnet

pytestmark = on_cards


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return tmp_path_factory.mktemp("fabric") / "fabric.pcap"


@pytest.fixture
def pair(guests, machine, capture):
    """Linux's guest, which runs opensm, and the one under test."""
    return guests(replace(machine, stack="linux", devices=("mlx4",), cpus=1),
                  replace(machine, cpus=1, capture=capture))


def ping_both_ways(pair, port):
    for server, client in (pair, reversed(pair)):
        ping(server, client, server.address, port)


def lid_of(guest):
    return int(guest.check("cat /sys/class/infiniband/*/ports/1/lid"), 0)


def requests_in(capture, field):
    """The last packet may be half written, which tshark counts as a failure."""
    return subprocess.run(["tshark", "-n", "-r", capture, "-Y", "infiniband.cm.req", "-Tfields",
                           f"-einfiniband.{field}"], text=True, capture_output=True).stdout.split()


def restart_opensm(manager, arguments="", meanwhile=":"):
    manager.check(f"{subnet.STOP_OPENSM}; {meanwhile}; {subnet.start_opensm(arguments)}")


def assign_lids(manager, lids, arguments=""):
    """opensm keeps to the LIDs in its file."""
    lines = "".join(
        "0x{} {lid:#06x} {lid:#06x}\\n\\n".format(
            guest.check("cut -d: -f5- /sys/class/infiniband/*/ports/1/gids/0 | tr -d :").strip(),
            lid=lid) for guest, lid in lids.items())
    restart_opensm(manager, f"--honor_guid2lid {arguments}",
                   f"printf '{lines}' >/run/opensm/guid2lid")
    for guest, lid in lids.items():
        guest.eventually(f"grep -x {lid:#x} /sys/class/infiniband/*/ports/1/lid")


def test_connections_go_both_ways(pair, port):
    ping_both_ways(pair, port)


def test_connections_are_made_again_after_the_lids_change(pair, port):
    ping_both_ways(pair, port)
    assign_lids(pair[0], {guest: lid_of(guest) + 0x20 for guest in pair})
    pair[1].eventually(f"busybox ping -c1 -W1 {pair[0].address}")
    ping_both_ways(pair, port)


@pytest.mark.slow
def test_datagram_service(pair):
    for server, client in (pair, reversed(pair)):
        for output in exchange(server, "udaddy -b $ADDRESS", client, f"udaddy -s {server.address}"):
            assert "data transfers complete" in output


@pytest.mark.slow
@pytest.mark.disruptive
def test_ipoib_connected_mode(pair):
    for guest in pair:
        guest.check(f"""ip link set net0 down; echo connected >/sys/class/net/net0/mode
            ip link set net0 mtu 65520 up; {subnet.await_carrier('net0')}""")
    _, tested = pair
    for sender, receiver in (pair, reversed(pair)):
        sender.eventually(f"busybox ping -c1 -W1 -s 60000 {receiver.address}")
    for direction in ("rx", "tx"):
        assert int(tested.check(f"cat /sys/class/infiniband/*/ports/1/cm_{direction}_msgs/rep")) > 0


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_connection_stays_in_its_partition(pair, capture, port):
    linux, _ = pair
    restart_opensm(linux, "--Pconfig /run/partitions",
                   "echo 'Default=0x7fff,ipoib:ALL=full; Blue=0x11,ipoib:ALL=full;' >partitions")
    for node, guest in enumerate(pair, 1):
        guest.check(f"""ip link add link net0 name blue type ipoib pkey 0x8011
            ip address add 198.51.100.{node}/24 dev blue; ip link set blue up
            {subnet.await_carrier('blue')}""")
    earlier = len(requests_in(capture, "bth.p_key"))
    for node, (server, client) in enumerate((pair, reversed(pair)), 1):
        ping(server, client, f"198.51.100.{node}", port)
    for field in ("bth.p_key", "cm.req.pkey"):
        assert {int(key, 0) for key in requests_in(capture, field)[earlier:]} == {0x8011}


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_peer_is_found_at_a_lid_that_nobody_announced(guests, machine, device, tmp_path, port):
    if machine.stack != "ours":
        pytest.skip("Linux's modules keep no paths")
    capture = tmp_path / "fabric.pcap"
    tested, linux = guests(replace(machine, cpus=1, capture=capture),
                           replace(machine, stack="linux", cpus=1))
    old, new = lid_of(linux), 0x40
    connect_by_gid(linux, tested, device, port)
    earlier = len(requests_in(capture, "lrh.dlid"))
    assign_lids(tested, {tested: lid_of(tested), linux: new}, subnet.QUIETLY)
    tested.eventually(f"smpquery nodeinfo {new}")
    connect_by_gid(linux, tested, device, port)
    destinations = [int(lid, 0) for lid in requests_in(capture, "lrh.dlid")[earlier:]]
    assert (destinations[0], destinations[-1]) == (old, new)
