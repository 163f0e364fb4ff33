# SPDX-License-Identifier: GPL-2.0
"""What an administrator sees and sets."""

import re
import signal

import pytest

from programs import await_no_ids, cm_counters, cm_ids, live_connection, ping, serve

pytestmark = pytest.mark.older_kernel
rxe_only = pytest.mark.devices("rxe")

TRACING = "/sys/kernel/tracing"
LIFE = ("req", "rep", "rtu", "dreq", "drep")


def test_ids_are_listed(guest, port):
    jobs = live_connection(guest, port)
    service = f"{guest.address}:{port}"
    [listener] = cm_ids(guest, state="LISTEN", ps="TCP", comm="rping")
    [passive] = cm_ids(guest, state="CONNECT", **{"src-addr": service, "qp-type": "RC"})
    [active] = cm_ids(guest, state="CONNECT", **{"dst-addr": service, "qp-type": "RC"})
    assert listener["src-addr"] == service
    assert passive["dst-addr"] == active["src-addr"]
    assert passive["pid"] == listener["pid"] != active["pid"]
    qps = re.findall(r"lqpn (\d+) .*type RC", guest.check("rdma resource show qp"))
    assert sorted(map(int, qps)) == sorted([active["lqpn"], passive["lqpn"]])
    for job in jobs:
        job.stop()
    await_no_ids(guest)


@rxe_only
def test_device_node(guest):
    assert guest.check("stat -c '%a %F' /dev/infiniband/rdma_cm") == "666 character special file\n"
    assert guest.check("cat /sys/class/misc/rdma_cm/abi_version") == "4\n"


@rxe_only
@pytest.mark.parametrize("name, default", [("net.rdma_ucm.max_backlog", 1024),
                                           ("net.iw_cm.default_backlog", 256)])
def test_sysctl(guest, name, default):
    seen = guest.check(f"sysctl -n {name}; sysctl -q {name}=77; sysctl -n {name}"
                       f"; sysctl -q {name}={default}")
    assert seen.split() == [str(default), "77"]


@rxe_only
@pytest.mark.parametrize("alias, module", [("rdma-netlink-subsys-2", "iw_cm"),
                                           ("rdma-client-rdma_cm", "rdma_ucm")])
def test_alias(guest, alias, module):
    assert guest.check(f"modprobe --resolve-alias {alias}") == f"{module}\n"


@rxe_only
def test_configfs(guest, device):
    directory = f"/sys/kernel/config/rdma_cm/{device}"
    mode, tos = (f"{directory}/ports/1/default_roce_{name}" for name in ("mode", "tos"))
    assert guest.run("mkdir /sys/kernel/config/rdma_cm/absent0").status != 0
    assert guest.check(f"mkdir {directory}; cat {mode} {tos}") == "RoCE v2\n0\n"
    guest.check(f"echo 'RoCE v2' >{mode}; echo 104 >{tos}")
    for refused in (f"echo 'IB/RoCE v1' >{mode}", f"echo nonsense >{mode}", f"echo 256 >{tos}"):
        assert guest.run(refused).status != 0, refused
    # The settings belong to the device, not to its directory.
    guest.check(f"rmdir {directory}; mkdir {directory}")
    assert guest.check(f"cat {mode} {tos}") == "RoCE v2\n104\n"
    guest.check(f"echo 0 >{tos}; rmdir {directory}")


@rxe_only
def test_counters(guest, device, port):
    before = cm_counters(guest, device)
    assert set(before) >= {
        f"cm_{group}/{message}" for group in ("tx_msgs", "tx_retries", "rx_msgs", "rx_duplicates")
        for message in (*LIFE, "mra", "rej", "sidr_req", "sidr_rep", "lap", "apr")}
    ping(guest, guest, guest.address, port)
    after = cm_counters(guest, device)
    for name in (f"cm_{group}/{message}" for group in ("tx_msgs", "rx_msgs") for message in LIFE):
        assert after[name] > before[name], name
    assert after["cm_tx_msgs/lap"] == before["cm_tx_msgs/lap"]


@rxe_only
def test_tracepoints(guest, port):
    listed = guest.check(f"grep -E '^(rdma|ib)_cma:' {TRACING}/available_events")
    assert (listed.count("rdma_cma:"), listed.count("ib_cma:")) == (19, 34)
    guest.check(f"cd {TRACING}; echo >trace; echo 'rdma_cma:* ib_cma:*' >set_event")
    ping(guest, guest, guest.address, port)
    trace = guest.check(f"cd {TRACING}; echo >set_event; cat trace")
    assert set(re.findall(r" (i?cm_\w+): ", trace)) >= {
        "cm_id_attach", "cm_send_req", "cm_req_handler", "cm_send_rep", "cm_event_handler",
        "cm_event_done", "cm_disconnect", "cm_id_destroy",
        "icm_send_req", "icm_send_rep", "icm_send_rtu", "icm_send_dreq", "icm_send_drep"}
    assert re.search(rf"cm_send_req: .*dst={guest.address}:{port} ", trace)


@rxe_only
def test_each_network_namespace_has_its_own_ports(guest, port):
    listen = f"rping -s -a 0.0.0.0 -p {port} -d"
    serve(guest, listen, port)
    assert "Cannot assign requested address" in guest.run(listen).output
    guest.start(f"exec unshare --net stdbuf -oL {listen}").await_output("rdma_listen")


@pytest.mark.devices("siw")
@pytest.mark.disruptive
def test_connection_across_network_namespaces(guest, port):
    guest.check("""modprobe veth; ip netns add far
        ip link add near type veth peer far netns far
        ip address add 203.0.113.1/24 dev near; ip link set near up
        ip -n far address add 203.0.113.2/24 dev far; ip -n far link set far up
        rdma link add siw1 type siw netdev near
        ip netns exec far rdma link add siw2 type siw netdev far""")
    common = f"-a 203.0.113.2 -p {port} -C 2 -V -v"
    server = serve(guest, f"ip netns exec far rping -s {common}", port)
    assert "rdma-ping-1" in guest.check(f"rping -c {common}")
    server.check()
    guest.check("rdma link delete siw2; ip netns delete far")


@pytest.mark.devices("siw")
@pytest.mark.disruptive
def test_port_mapper(guest, services, port):
    log = guest.start("exec busybox syslogd -n -O -")
    guest.eventually("ls /dev/log 2>/dev/null")

    def start_daemon():
        daemon = guest.start("exec iwpmd --systemd")
        guest.eventually("ss -Hlun sport = 3935 | grep .")
        return daemon

    def await_mapping(mapped_port):
        """SIGUSR1 makes the daemon log its table."""
        dump = guest.start("while pkill -USR1 -x iwpmd; do sleep 0.5; done")
        log.await_output(f"Local address IPV4 {guest.address}:{mapped_port}(", timeout=30)
        dump.stop()

    daemon = start_daemon()
    listener = serve(guest, f"rping -s -a $ADDRESS -p {port}", port)
    await_mapping(port)

    # A new daemon learns the mappings from the kernel.
    daemon.stop(signal.SIGTERM)
    log.output = ""
    start_daemon()
    await_mapping(port)

    listener.stop()
    serve(guest, f"rping -s -a $ADDRESS -p {port + 1000}", port + 1000)
    await_mapping(port + 1000)
    log.output = ""
    await_mapping(port + 1000)
    assert f":{port}(" not in log.output

    ping(guest, guest, guest.address, port)
