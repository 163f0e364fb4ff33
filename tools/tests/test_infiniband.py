# SPDX-License-Identifier: GPL-2.0
"""The connection manager on a modelled InfiniBand card, under opensm."""

import json

import pytest

from programs import (address_of, await_no_ids, both_families, connect_by_gid, gid_of, on_cards,
                      ping)
from rig import subnet

pytestmark = on_cards


def path_queries(guest):
    return guest.model.counters()["sa_queries.PathRecord"]


def connect_many(guest, port, options):
    """Returns how many path queries that took."""
    before = path_queries(guest)
    report = json.loads(guest.check(f"cmxx bench --json --warmup 0 --port {port} {options}", 300))
    assert report["failed"] == 0
    return path_queries(guest) - before


@pytest.fixture
def our_stack(machine):
    if machine.stack != "ours":
        pytest.skip("Linux's modules keep no paths")


@both_families
def test_an_ipoib_address_leads_to_a_connection(guest, family, port):
    before = path_queries(guest)
    ping(guest, guest, address_of(guest, family), port)
    assert path_queries(guest) > before
    await_no_ids(guest)


def test_a_gid_is_an_address(guest, device, port):
    connect_by_gid(guest, guest, device, port)


def test_a_gid_that_no_port_has_gives_a_route_error(guest, device):
    client = guest.run(f"ucmatose -f gid -P ib -b {gid_of(guest, device)} -s fe80::77")
    assert "RDMA_CM_EVENT_ROUTE_ERROR" in client.output


def test_a_multicast_join_goes_to_the_administrator(guest):
    groups = "saquery MCMR | grep -c 'MGID.*ff12:4001'"
    member = guest.start("exec stdbuf -oL mckey -m 239.1.2.3 -b $ADDRESS -C 1")
    member.await_output("joined dgid: ff12:4001:ffff::f01:203")
    assert guest.check(groups) == "1\n"
    guest.check("mckey -m 239.1.2.3 -b $ADDRESS -C 1 -s")
    assert "data transfers complete" in member.check()
    guest.eventually(f"! {groups}")


def test_a_thousand_connections_make_one_path_query(guest, our_stack, port):
    assert connect_many(guest, port, "--storm --count 1000") == 1
    assert connect_many(guest, port, "--count 20") == 0


def test_a_failed_connect_drops_its_path(guest, our_stack, port):
    assert connect_many(guest, port, "--count 1") == 1
    before = path_queries(guest)
    refused = guest.run(f"cmxx bench --server-addr $ADDRESS --port {port} --warmup 0 --count 1")
    assert "rejected" in refused.output
    assert path_queries(guest) == before + 1


def test_lost_queries_and_messages_are_repeated(guest, port):
    for traffic in ("sa", "cm"):
        dropped = guest.model.counters()["faults.dropped"]
        guest.model.apply(f"--affect {traffic} --drop-next 1")
        connect_many(guest, port + 1000 * (traffic == "cm"), "--count 1")
        assert guest.model.counters()["faults.dropped"] == dropped + 1


@pytest.mark.slow
def test_a_link_that_comes_back_has_its_paths_asked_for_again(guest, device, our_stack, port):
    assert connect_many(guest, port, "--count 1") == 1
    guest.model.apply("--link-down 1")
    guest.check(subnet.await_port(device, state="DOWN"))
    guest.model.apply("--link-up 1")
    guest.check(f"{subnet.await_port(device)}; {subnet.await_carrier('net0')}")
    assert connect_many(guest, port, "--count 1") >= 1


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_new_partition_has_the_paths_asked_for_again(guest, our_stack, port):
    assert connect_many(guest, port, "--count 1") == 1
    guest.check(f"""{subnet.STOP_OPENSM}
        echo 'Default=0x7fff,ipoib:ALL=full; Blue=0x11:ALL=full;' >partitions
        {subnet.start_opensm(f"{subnet.QUIETLY} --Pconfig /run/partitions")}""")
    guest.eventually("grep -x 0x8011 /sys/class/infiniband/*/ports/1/pkeys/*")
    guest.eventually("saquery -p")
    guest.check(subnet.await_carrier("net0"))
    assert connect_many(guest, port, "--count 1") >= 1
