# SPDX-License-Identifier: GPL-2.0
"""What `cmxx bench` does and says, and how `make bench` judges figures. Nothing here is timed."""

import json
import signal

import pytest

from rig import bench_measure, bench_rows
from rig.bench_measure import CONNECTION_MADS, DATAGRAM_MADS, Figure, counting_mads
from rig.bench_table import Results
from rig.host import RigError

on_rxe = pytest.mark.devices("rxe")
pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def bench(guest, port):
    return lambda arguments: json.loads(guest.check(f"cmxx bench {arguments} -p {port} --json"))


def complaint(guest, arguments, status=1):
    result = guest.run(f"cmxx bench {arguments}")
    assert result.status == status, result.output
    (line,) = result.output.splitlines()
    return line


def listening(guest, arguments):
    server = guest.start(f"exec cmxx bench --listen --json {arguments}")
    server.await_output("listening on")
    return server


def tally_of(server):
    result = server.stop(signal.SIGINT)
    return result.status, json.loads(result.output.partition("\n")[2])


@pytest.mark.parametrize("arguments", ["", "--in-flight 8", "--storm", "--address $ADDRESS6"])
def test_lives_with_queue_pairs(guest, bench, arguments):
    report = bench(f"--qp --count 20 --warmup 2 {arguments}")
    assert (report["completed"], report["failed"]) == (20, 0)
    assert list(report["steps"]) == ["create", "resolve_address", "resolve_route", "create_qp",
                                     "connect", "disconnect", "destroy"]
    life = report["life"]
    assert 0 < life["min_ns"] <= life["p50_ns"] <= life["p90_ns"] <= life["max_ns"]
    assert life["max_ns"] <= report["elapsed_ns"]
    assert report["server"].startswith("[") == ("ADDRESS6" in arguments)
    guest.eventually('[ -z "$(rdma resource show cm_id)" ]')


@on_rxe
@pytest.mark.parametrize("arguments, lives, mads", [
    ("", 25, CONNECTION_MADS),
    ("--in-flight 32", 25, CONNECTION_MADS),
    ("--storm --listeners 3", 25, CONNECTION_MADS),
    ("--idle 40", 65, CONNECTION_MADS),
    ("--datagram", 25, DATAGRAM_MADS),
    ("--datagram --storm --qp", 25, DATAGRAM_MADS),
])
def test_every_message_goes_through_the_device(guest, bench, arguments, lives, mads):
    with counting_mads(guest) as moved:
        report = bench(f"--count 20 --warmup 5 {arguments}")
    assert report["completed"] == 20
    assert ("kernel_bytes_per_end" in report) == ("--idle" in arguments)
    bench_measure.require_mads(moved, lives, mads, mads)


@on_rxe
def test_accept_delay_holds_up_every_connect(bench):
    report = bench("--count 3 --warmup 0 --accept-delay 200000")
    assert report["steps"]["connect"]["min_ns"] >= 200_000_000


@on_rxe
def test_the_table_has_a_line_for_each_step(guest, port):
    lines = guest.check(f"cmxx BENCH --Count 010 --warmup 0 --port {port}").splitlines()
    assert lines[0].startswith(f"10 connection lives to {guest.address}:{port}, 1 in flight")
    assert [line.split()[0] for line in lines[4:]] == [
        "create", "resolve_address", "resolve_route", "connect", "disconnect", "destroy", "whole"]


def test_a_server_serves_one_client_after_another(guest, bench, port):
    server = listening(guest, f"--address 0.0.0.0 --port {port}")
    for _ in range(2):
        assert bench("--server-addr $ADDRESS --qp --count 5 --warmup 1")["completed"] == 5
    guest.eventually("[ $(rdma resource show cm_id | grep -vc LISTEN) = 0 ]")
    assert tally_of(server) == (0, {"accepted": 12, "failed": 0, "still_open": 0})


@on_rxe
def test_a_server_turns_away_other_programs(guest, bench, port):
    server = listening(guest, f"--port {port}")
    assert guest.run(f"rping -c -a $ADDRESS -p {port} -C 1").status != 0
    assert bench("--server-addr $ADDRESS --count 1 --warmup 0")["completed"] == 1
    result = server.stop(signal.SIGINT)
    assert result.status == 1
    assert "a program other than cmxx bench" in result.output


@on_rxe
def test_a_silent_server_ends_the_run(guest, port):
    server = listening(guest, f"--port {port}")
    guest.send(job=server.number, signal=signal.SIGSTOP)
    assert "nothing happened for 1 s" in complaint(guest, f"-s $ADDRESS -p {port} --timeout 1")


def test_a_closed_port_is_a_failure(guest, device, port):
    cause = {"rxe0": "nothing listens on that port", "siw0": "Connection refused"}[device]
    assert cause in complaint(guest, f"--server-addr $ADDRESS --port {port} --qp")


@on_rxe
def test_a_port_in_use_is_named(guest, port):
    listening(guest, f"--port {port}")
    assert f"{guest.address}:{port}: Address already in use" in complaint(guest, f"--port {port}")


@pytest.mark.devices("siw")
def test_iwarp_asks_for_queue_pairs(guest, port):
    assert "add --qp" in complaint(guest, f"--port {port}")


@on_rxe
@pytest.mark.parametrize("arguments, status, cause", [
    ("--count 0", 2, "'0' is not a whole number from 1"),
    ("--in-flight many", 2, "'many' is not a whole number"),
    ("--port 65536", 2, "from 1 to 65535"),
    ("--storm --in-flight 4", 2, "excludes"),
    ("--listen --qp", 2, "excludes"),
    ("--server-addr $ADDRESS --backlog 4", 2, "excludes"),
    ("--json probe destroy", 2, "cannot come before 'probe'"),
    ("probe juggle", 2, "juggle not in"),
    ("probe command", 1, "--command"),
    ("probe command --command false", 1, "the command failed: false"),
    ("--address 0.0.0.0", 1, "must be that of an RDMA device"),
    ("--address 192.0.2.99", 1, "cannot bind to 192.0.2.99"),
    ("--port 65535 --listeners 1", 1, "ports above 65535"),
])
def test_bad_input_gets_one_line(guest, arguments, status, cause):
    assert cause in complaint(guest, arguments, status)


@on_rxe
@pytest.mark.parametrize("operation, samples", [
    ("Destroy", 20), ("migrate", 20), ("close", 2), ("resolve", 20), ("listen", 20),
    ("multicast", 20)])
def test_probes(guest, bench, operation, samples):
    report = bench(f"probe {operation} --among 10 --count 20")
    assert (report["operation"], report["samples"]) == (operation.lower(), samples)
    assert guest.check("rdma resource show cm_id") == ""


@on_rxe
def test_a_probe_holds_its_ids_while_commands_run(guest, bench):
    bench("probe command --among 7 --count 2 --prepare 'echo prepared >>held' "
          "--command 'rdma resource show cm_id | grep -c ROUTE_RESOLVED >>held'")
    assert guest.check("cat held; rm held").split() == ["prepared", "7"] * 2


def test_a_missing_message_voids_a_figure():
    moved = {"cm_tx_msgs/req": 10, "cm_rx_msgs/req": 10, "received": 10}
    with pytest.raises(RigError, match="sent rose by 0"):
        bench_measure.require_mads(moved, 10, ("req",), ("req",))


@pytest.mark.parametrize("name, linux, ours, verdict", [
    ("serial", 300, 200, "met"), ("serial", 300, 201, "MISSED"),
    ("two-cpus", 100, 110, "met"), ("two-cpus", 110, 100, "MISSED"),
    ("destroy", 900, 125, "met (1.25x)"), ("destroy", 900, 126, "MISSED (1.26x)")])
def test_verdicts(name, linux, ours, verdict):
    results = Results(bench_rows.select([name.upper()], "6.12"), {
        (name, "linux"): Figure(linux), (name, "ours"): Figure(ours),
        ("destroy-few", "ours"): Figure(100)})
    (line,) = [line for line in results.table().splitlines() if line.startswith(f"{name} ")]
    assert line.endswith(verdict)
