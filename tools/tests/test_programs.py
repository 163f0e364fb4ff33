# SPDX-License-Identifier: GPL-2.0
"""librdmacm's example programs, with both ends in one guest."""

import re

import pytest

from programs import (address_of, await_no_ids, both_families, exchange, on_any_device, over_ib_cm,
                      ping, serve)

pytestmark = on_any_device
FORMATS = {"ipv4": "ip", "ipv6": "ipv6"}


def cmatose(guest, family, port, options=""):
    common = f"-f {FORMATS[family]} -p {port} {options}"
    address = address_of(guest, family)
    outputs = exchange(guest, f"ucmatose -b {address} {common}",
                       guest, f"ucmatose -s {address} {common}", port)
    for output in outputs:
        assert "data transfers complete" in output
        assert "return status 0" in output
    return outputs


@pytest.mark.older_kernel
@both_families
def test_rping(guest, family, port):
    ping(guest, guest, address_of(guest, family), port)
    await_no_ids(guest)


@over_ib_cm
@both_families
def test_rping_with_its_own_qp(guest, family, port):
    ping(guest, guest, address_of(guest, family), port, "-q")


@pytest.mark.parametrize("wildcard, family", [("0.0.0.0", "ipv4"), ("::", "ipv6")])
def test_wildcard_listener(guest, wildcard, family, port):
    ping(guest, guest, address_of(guest, family), port, listen_on=wildcard)


@over_ib_cm
def test_ipv6_wildcard_listener_takes_ipv4(guest, port):
    ping(guest, guest, guest.address, port, listen_on="::")


@pytest.mark.older_kernel
@both_families
def test_ucmatose_with_many_connections(guest, family, port):
    cmatose(guest, family, port, "-c 10 -C 2")


def test_ucmatose_migrates_ids(guest, port):
    for output in cmatose(guest, "ipv4", port, "-m"):
        assert "migrating to new event channel" in output


def test_ucmatose_sets_tos(guest, port):
    assert "set TOS option failed" not in cmatose(guest, "ipv4", port, "-t 96")[1]


@over_ib_cm
def test_ucmatose_sets_ack_timeout(guest, port):
    assert "option failed" not in cmatose(guest, "ipv4", port, "-a 15")[1]


@pytest.mark.older_kernel
def test_cmtime(guest, port):
    # Debian 13's also makes up QP numbers. On one device the two ends must not use the same.
    makes_up_qps = "base_qpn" in guest.run("cmtime -h").output
    serve(guest, f"cmtime -b $ADDRESS -c 20 -p {port} {'-q 1000' * makes_up_qps}", port)
    report = guest.check(f"cmtime -s $ADDRESS -c 20 -p {port} {'-q 2000' * makes_up_qps}")
    assert re.search(r"^disconnect[ :]+\d", report, re.MULTILINE)
    assert not re.search("error|fail", report, re.IGNORECASE)


@pytest.mark.older_kernel
@both_families
def test_synchronous_endpoints(guest, family, port):
    target = f"-s {address_of(guest, family)} -p {port}"
    for output in exchange(guest, f"rdma_server {target}", guest, f"rdma_client {target}", port):
        assert "end 0" in output


def test_xserver(guest, port):
    for output in exchange(guest, f"rdma_xserver -p {port}",
                           guest, f"rdma_xclient -s $ADDRESS -p {port}", port):
        assert "end 0" in output


@both_families
@pytest.mark.parametrize("program", ["rstream -T v", "riostream"])
def test_rsockets(guest, program, family, port):
    common = f"{program} -T b -f {FORMATS[family]} -p {port} -C 20 -S 2048"
    address = address_of(guest, family)
    for output in exchange(guest, f"{common} -b {address}", guest, f"{common} -s {address}", port):
        assert re.search(r"^custom +2k +20 ", output, re.MULTILINE)


def test_rcopy(guest, port):
    serve(guest, f"rcopy -p {port}", port)
    guest.check(f"""head -c 512K /dev/urandom >original; rm -f copy
        rcopy original $ADDRESS:/run/copy -p {port}""")
    assert guest.run("cmp original copy").status == 0


@pytest.mark.older_kernel
@over_ib_cm
@both_families
def test_datagram_service(guest, family):
    address, kind = address_of(guest, family), FORMATS[family]
    for output in exchange(guest, f"udaddy -f {kind} -b {address}",
                           guest, f"udaddy -f {kind} -s {address}"):
        assert "data transfers complete" in output


@pytest.mark.older_kernel
def test_nobody_listens(guest, device, port):
    client = guest.start(f"exec rping -c -a $ADDRESS -p {port} -C 1")
    client.await_output("\n")  # rping does not always exit after a failure
    assert client.output.splitlines()[0] == (
        "rdma_connect: Connection refused" if device == "siw0"
        else "cma event RDMA_CM_EVENT_REJECTED, error 8")


def test_no_route(guest):
    result = guest.run("rping -c -a 203.0.113.9 -C 1")
    assert result.status != 0
    assert "rdma_resolve_addr: Network is unreachable" in result.output


def test_port_in_use(guest, port):
    serve(guest, f"rping -s -a $ADDRESS -p {port}", port)
    for address, error in (("$ADDRESS", "Address already in use"),
                           ("0.0.0.0", "Cannot assign requested address")):
        assert error in guest.run(f"rping -s -a {address} -p {port}").output
