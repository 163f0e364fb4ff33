# SPDX-License-Identifier: GPL-2.0
"""Ways to drive and watch RDMA programs in a guest."""

import json

import pytest

from rig.machine import CARDS

on_cards = pytest.mark.devices(*CARDS)
# Booting a card and its subnet takes long, so most tests leave that to the long run.
on_any_device = pytest.mark.devices("rxe", "siw", slow=CARDS)
over_ib_cm = pytest.mark.devices("rxe", slow=CARDS)
both_families = pytest.mark.parametrize("family", ["ipv4", "ipv6"])


def address_of(guest, family):
    return guest.address6 if family == "ipv6" else guest.address


def gid_of(guest, device):
    return guest.check(f"cat /sys/class/infiniband/{device}/ports/1/gids/0").strip()


def unpack_rdma_core_tests(services):
    """A script that leaves them in suite/. Their __init__.py would import every test."""
    return f"""mkdir suite; cp -r {services}/usr/share/doc/rdma-core/tests suite
        gunzip suite/tests/*.gz
        truncate -s0 suite/tests/__init__.py"""


def remove_device(guest, device):
    """A card leaves its driver, and a software device is deleted."""
    guest.check(f"""bus=$(realpath /sys/class/infiniband/{device}/device)
        if [ -e $bus/vendor ]; then basename $bus >$bus/driver/unbind
        else rdma link delete {device}; fi""")


def cm_ids(guest, **fields):
    """The ids that `rdma resource` lists with these values."""
    listed = json.loads(guest.check("rdma -j resource show cm_id") or "[]")
    return [entry for entry in listed if entry and fields.items() <= entry.items()]


def cm_counters(guest, device):
    listing = guest.check(f"cd /sys/class/infiniband/{device}/ports/1; grep . cm_*/*")
    return {name: int(count) for name, count in (line.split(":") for line in listing.split())}


def await_no_ids(guest):
    guest.eventually("! rdma resource show cm_id | grep .")


def serve(guest, command, port=None):
    """Starts a server, and returns once it listens."""
    server = guest.start(f"exec stdbuf -oL {command}")
    guest.await_listener(port)
    return server


def exchange(server_guest, server, client_guest, client, port=None):
    """Runs a server and its client to a good end, and returns what each printed."""
    job = serve(server_guest, server, port)
    printed = client_guest.check(client, timeout=60)
    return job.check(timeout=30), printed


def connect_by_gid(server_guest, client_guest, device, port):
    """Both guests have a device of that name."""
    command = f"ucmatose -f gid -P ib -p {port} -b"
    gid = gid_of(server_guest, device)
    server = server_guest.start(f"{command} {gid}")
    server_guest.eventually("rdma resource | grep 'cm_id 1'")  # no id with a GID is ever listed
    client = client_guest.check(f"{command} {gid_of(client_guest, device)} -s {gid}")
    for output in (client, server.check()):
        assert "data transfers complete" in output


def ping(server_guest, client_guest, address, port, options="", listen_on=None):
    """rping compares what it reads back over RDMA with what it sent."""
    common = f"-p {port} -C 5 -V -v {options}"
    served, pinged = exchange(server_guest, f"rping -s -a {listen_on or address} {common}",
                              client_guest, f"rping -c -a {address} {common}", port)
    assert served.count("ping data: rdma-ping-") == pinged.count("ping data: rdma-ping-") == 5


def live_connection(guest, port):
    """Starts an endless rping, and returns its server and client once data flows."""
    server = serve(guest, f"rping -s -a $ADDRESS -p {port}", port)
    client = guest.start(f"exec rping -c -a $ADDRESS -p {port}")
    guest.eventually(f"rdma resource show cm_id | grep -c 'state CONNECT .*:{port} ' | grep -x 2")
    return server, client
