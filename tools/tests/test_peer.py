# SPDX-License-Identifier: GPL-2.0
"""Two guests on a cable: one under test, and one on Linux's modules."""

import subprocess
from dataclasses import replace

import pytest

from programs import address_of, both_families, exchange, ping

pytestmark = pytest.mark.usefixtures("debian_kernel")
rxe_only = pytest.mark.devices("rxe")

REQ, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = 0x10, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18
FIELDS = ("mad.attributeid", "cm.req", "cm.req.serviceid.dport", "cm.req.localqpn",
          "cm.req.ip_cm.sip4", "cm.req.ip_cm.dip4", "cm.req.prim_localgid_ipv4",
          "cm.req.prim_remotegid_ipv4", "cm.req.pkey", "cm.rep", "cm.rep.remotecommid",
          "cm.rep.localqpn", "cm.rtu.localcommid", "cm.rtu.remotecommid", "cm.dreq.localcommid",
          "cm.dreq.remotecommid", "cm.req.remoteqpneecn", "cm.drsp.localcommid",
          "cm.drsp.remotecommid", "cm.rej.remotecommid", "cm.rej.reason")


class Cable:
    """The connection manager's datagrams from now on, as tshark decodes them."""

    def __init__(self, capture):
        self.capture = capture
        self.earlier = len(self._decode())

    def sent(self, guest, attribute):
        return [mad for mad in self._decode()[self.earlier:]
                if mad["source"] == guest.address and int(mad["mad.attributeid"], 0) == attribute]

    def _decode(self):
        columns = ["_ws.malformed", "ip.src", *(f"infiniband.{field}" for field in FIELDS)]
        # The last packet may be half written, which tshark counts as a failure.
        rows = subprocess.run(
            ["tshark", "-n", "-r", self.capture, "-Y", "infiniband.mad.mgmtclass == 7", "-Tfields",
             *(f"-e{column}" for column in columns)], text=True, capture_output=True).stdout
        mads = [dict(zip(["malformed", "source", *FIELDS], row.split("\t")))
                for row in rows.splitlines()]
        assert not any(mad["malformed"] for mad in mads)
        return mads


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return tmp_path_factory.mktemp("cable") / "cable.pcap"


@pytest.fixture(params=["serving", "calling"])
def ends(request, guests, machine, capture):
    """The server's guest and the client's, with the one under test in each role."""
    tested, linux = guests(replace(machine, capture=capture, cpus=1),
                           replace(machine, stack="linux", cpus=1))
    return (tested, linux) if request.param == "serving" else (linux, tested)


@both_families
def test_rping(ends, family, port):
    server, client = ends
    ping(server, client, address_of(server, family), port)


def test_silent_neighbour(ends):
    _, client = ends
    assert "RDMA_CM_EVENT_ADDR_ERROR, error -110" in client.run("rping -c -a 192.0.2.99").output


@rxe_only
def test_datagram_service(ends, capture):
    server, client = ends
    cable = Cable(capture)
    for output in exchange(server, "udaddy -b $ADDRESS", client, f"udaddy -s {server.address}"):
        assert "data transfers complete" in output
    assert cable.sent(client, SIDR_REQ) and cable.sent(server, SIDR_REP)


@rxe_only
@pytest.mark.parametrize("membership", ["", "-o"], ids=["full", "send-only"])
def test_multicast(ends, membership, port):
    receiver, sender = ends
    group = f"239.2.{port // 256}.{port % 256}"
    listening = receiver.start(f"exec stdbuf -oL mckey -m {group} -b $ADDRESS -C 1")
    listening.await_output("joined dgid")
    assert group in receiver.check("ip maddress show dev net0")
    # mckey exits without waiting for its sends, so rxe does not always get to make them.
    send = f"chrt --idle 0 stdbuf -oL mckey -m {group} -b $ADDRESS -s {membership}"
    sending = sender.start(f"while :; do {send}; done")
    assert "data transfers complete" in listening.check(timeout=45)
    assert "joined dgid" in sending.stop().output
    assert group not in receiver.check("ip maddress show dev net0")


@rxe_only
def test_tshark_decodes_a_connection(ends, capture, port):
    server, client = ends
    cable = Cable(capture)
    # Here the server alone disconnects, and waits for the answer.
    exchange(server, f"ucmatose -b $ADDRESS -p {port}",
             client, f"ucmatose -s {server.address} -p {port}", port)
    req, rtu, drep = (cable.sent(client, kind)[0] for kind in (REQ, RTU, DREP))
    rep, dreq = (cable.sent(server, kind)[0] for kind in (REP, DREQ))

    assert int(req["cm.req.serviceid.dport"], 0) == port
    assert int(req["cm.req.pkey"], 0) == 0xffff
    assert req["cm.req.ip_cm.sip4"] == req["cm.req.prim_localgid_ipv4"] == client.address
    assert req["cm.req.ip_cm.dip4"] == req["cm.req.prim_remotegid_ipv4"] == server.address
    assert int(dreq["cm.req.remoteqpneecn"], 0) == int(req["cm.req.localqpn"], 0)
    assert (req["cm.req"] == rep["cm.rep.remotecommid"] == rtu["cm.rtu.localcommid"]
            == dreq["cm.dreq.remotecommid"] == drep["cm.drsp.localcommid"] != "")
    assert (rep["cm.rep"] == rtu["cm.rtu.remotecommid"] == dreq["cm.dreq.localcommid"]
            == drep["cm.drsp.remotecommid"] != "")


@rxe_only
def test_tshark_decodes_a_reject(ends, capture, port):
    server, client = ends
    cable = Cable(capture)
    assert "REJECTED, error 8" in client.run(f"rping -c -a {server.address} -p {port}").output
    req, rej = cable.sent(client, REQ)[0], cable.sent(server, REJ)[0]
    assert rej["cm.rej.remotecommid"] == req["cm.req"] != ""
    assert int(rej["cm.rej.reason"], 0) == 8
