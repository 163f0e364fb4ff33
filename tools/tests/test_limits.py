# SPDX-License-Identifier: GPL-2.0
"""What one user can make the kernel hold, and what privileges and namespaces keep from a user."""

import signal
from contextlib import contextmanager
from dataclasses import replace

import pytest

from programs import cm_ids, serve
from rig import memory, modules

pytestmark = [pytest.mark.devices("rxe"), pytest.mark.usefixtures("debian_kernel")]
on_hermon = pytest.mark.devices("hermon")

GROUPS = "/sys/fs/cgroup"
# Bytes for each thing held that may go uncharged: less than any of our objects takes.
SLACK = 64
# Beyond that, what others allocate for a thing and do not charge: the network stack's entries for
# a group, ib_cm's id for a request, which is made before the listener is known, and ib_core's QP,
# user object, pinned range and scatter list. A listener also makes several shared tables grow.
UNCHARGED = {"joins": 192 + 128, "requests": 448, "listeners": 32,
             "qps": 1024 + 192 + 96 + 32, "regions": 96 + 96 + 512}
BACKLOG = 1024
CM_THINGS = ["channels", "ids", "events", "listeners", "joins"]


@pytest.fixture
def guest(guests, machine):
    modules.build_tools()
    return guests(replace(machine, cpus=1, poisoned=False,
                          kernel_arguments=memory.KERNEL_ARGUMENTS))[0]


class Group:
    """A memory cgroup of its own."""

    def __init__(self, guest, name):
        self.guest, self.path = guest, f"{GROUPS}/{name}"
        guest.check(f"""mountpoint -q {GROUPS} || mount -t cgroup2 groups {GROUPS}
            echo +memory >{GROUPS}/cgroup.subtree_control; mkdir {self.path}""")

    def start(self, command):
        """The OOM killer spares it, so that it lives to see the error."""
        return self.guest.start(f"""echo $$ >{self.path}/cgroup.procs
            echo -1000 >/proc/self/oom_score_adj; ulimit -n 500000; exec {command}""")

    def await_stop(self):
        self.guest.eventually(f"grep 'T (stopped)' /proc/$(cat {self.path}/cgroup.procs)/status")

    def run_to_next_stop(self):
        self.guest.check(f"kill -CONT $(cat {self.path}/cgroup.procs)")
        self.await_stop()

    def charged(self):
        return int(self.guest.check(f"sed -n 's/^kernel //p' {self.path}/memory.stat"))

    def assert_pays_for(self, action, count, kind):
        before, paid_before = memory.usage(self.guest), self.charged()
        action()
        after, paid = memory.usage(self.guest), self.charged() - paid_before
        grown = after.total - before.total
        print(f"each took {grown // count} bytes, and {paid // count} were charged")
        assert grown > SLACK * count
        assert (grown - paid) // count <= SLACK + UNCHARGED.get(kind, 0), \
            after.growth_since(before)

    @contextmanager
    def limited(self, room):
        """The kernel reports a full cgroup with a stack trace, which is no warning."""
        self.guest.check(f"""dmesg --clear; dmesg --console-level err
            echo $(($(cat {self.path}/memory.current) + {room})) >{self.path}/memory.max""")
        yield
        log = self.guest.check(f"""echo max >{self.path}/memory.max
            dmesg --console-level warn; dmesg""")
        assert "WARNING:" not in log and "BUG" not in log


@pytest.fixture
def group(guest, port):
    return Group(guest, port)


def assert_hoard_is_charged(group, kind, count):
    job = group.start(f"limits-test hoard {kind} {count}")
    group.await_stop()
    group.assert_pays_for(group.run_to_next_stop, count, kind)
    assert job.stop(signal.SIGCONT).output == f"{count} ok\n"


def assert_hoard_is_stopped(group, kind):
    job = group.start(f"limits-test hoard {kind} 50000")
    group.await_stop()
    with group.limited(1 << 20):
        group.run_to_next_stop()
    held, outcome = job.stop(signal.SIGCONT).output.split()
    assert outcome == "ENOMEM"
    assert int(held) > 0


@pytest.mark.slow
@pytest.mark.parametrize("kind", CM_THINGS)
def test_user_pays(group, kind):
    assert_hoard_is_charged(group, kind, 4000)


@pytest.mark.slow
@pytest.mark.parametrize("kind", CM_THINGS)
def test_memory_max_stops_a_user(group, kind):
    assert_hoard_is_stopped(group, kind)


@pytest.mark.slow
@on_hermon
@pytest.mark.parametrize("kind", ["qps", "regions"])
def test_user_of_a_card_pays(group, kind):
    assert_hoard_is_charged(group, kind, 1000)


@pytest.mark.slow
@on_hermon
def test_memory_max_stops_a_users_regions(group):
    """QPs meet the limit in a page fault on their rings, which has no error to return."""
    assert_hoard_is_stopped(group, "regions")


@pytest.fixture
def stopped_listener(group, port):
    listener = group.start(f"cmxx bench --listen --address $ADDRESS --port {port}")
    listener.await_output("listening")
    group.guest.send(job=listener.number, signal=signal.SIGSTOP)
    group.await_stop()


def send_requests(guest, port, count):
    """Each lot fits the device's receive queue."""
    guest.check(f"""for lot in $(seq {count // 250}); do
        limits-test requests $ADDRESS $ADDRESS 250 {port}; done""")


@pytest.mark.slow
def test_listener_pays_for_its_unread_requests(guest, group, stopped_listener, port):
    group.assert_pays_for(lambda: send_requests(guest, port, 1000), 1000, "requests")
    assert len(cm_ids(guest, **{"src-addr": f"{guest.address}:{port}"})) == 1 + 1000


@pytest.mark.slow
def test_backlog_bounds_what_requests_overdraw(guest, group, stopped_listener, port):
    """A port serves everyone, so it does not wait for a full cgroup to make room."""
    with group.limited(256 << 10):
        send_requests(guest, port, 1500)
        charged = group.charged()
        send_requests(guest, port, 1000)
        assert group.charged() - charged <= SLACK * 1000
    assert len(cm_ids(guest, **{"src-addr": f"{guest.address}:{port}"})) == 1 + BACKLOG


@pytest.mark.slow
def test_reading_requests_does_not_overdraw_for_ever(guest, group):
    hoarder = group.start("limits-test hoard requests 50000")
    group.await_stop()
    with group.limited(256 << 10):
        guest.check(f"""pid=$(cat {group.path}/cgroup.procs)
            echo 0 >/proc/$pid/oom_score_adj; kill -CONT $pid""")
        guest.await_listener(9000)
        send_requests(guest, 9000, 2000)
        assert hoarder.wait().status == -signal.SIGKILL


NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
BINDERS = {
    "root-without-the-capability": ("setpriv --bounding-set -net_bind_service", False),
    "user-with-the-capability": (
        f"{NOBODY} --inh-caps +net_bind_service --ambient-caps +net_bind_service", True),
    "root-of-a-user-namespace": (f"{NOBODY} unshare --map-root-user", False),
    # As on Linux. Devices are shared, so a namespace's ports are not its owner's alone.
    "owner-of-a-network-namespace": (f"{NOBODY} unshare --map-root-user --net", False),
    "root-in-another-network-namespace": ("unshare --net", True),
}


@pytest.mark.parametrize("who", BINDERS)
def test_privileged_port(guest, who):
    become, allowed = BINDERS[who]
    binder = guest.start(f"exec {become} stdbuf -oL rping -s -a 0.0.0.0 -p 1023 -d")
    binder.await_output("rdma_listen" if allowed else "rdma_bind_addr: Permission denied")


def test_another_network_namespace_gets_nothing(guest):
    assert guest.check("limits-test namespaces").splitlines() == [
        "query: EINVAL", "destroy: EINVAL", "migrate: EINVAL", "same port: ok",
        "same address: EADDRNOTAVAIL", "foreign client: ENETUNREACH",
        "handed over: EADDRINUSE", "listener: [CONNECT_REQUEST]", "rival: []"]


@pytest.mark.slow
@pytest.mark.disruptive
def test_ids_are_listed_only_where_their_device_is(guest, port):
    """ib_core does the listing, and by default shows every device in every namespace."""
    guest.eventually("rdma system set netns exclusive")
    serve(guest, f"rping -s -a $ADDRESS -p {port}", port)
    assert guest.check("unshare --net rdma resource show cm_id") == ""
