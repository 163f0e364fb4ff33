# SPDX-License-Identifier: GPL-2.0
"""What /dev/infiniband/rdma_cm does with threads, faults, privileges and a device that goes."""

import pytest

from rig import Machine, kernels, modules
from rig.kunit import uml_starts
from ucm_guest import counts_in, network_script, scenario

pytestmark = pytest.mark.xdist_group("user-commands")

SCENARIOS = {
    "fault-keeps-event": "read: EFAULT; accept: ok",
    "blocking-read": "interrupted: EINTR; woken: ok; event: CONNECT_REQUEST",
    "join-twice": "members: 2; leave: ok; again: ENOENT; members: 1; event for: 22; members: 0",
    "privileged": "port 1023: ok",
    "unprivileged": "root's channel: EACCES; port 1023: EACCES; port 1023 of AF_IB: EACCES; "
                    "port 1024: ok; any port: ok",
    "device-removal": "unread request: ENXIO; listener: DEVICE_REMOVAL; "
                      "member: [MULTICAST_JOIN, DEVICE_REMOVAL]; members: 0; query: ENXIO; "
                      "leave: ENXIO; migrate: ENXIO; destroy: ok; unbound: ok",
    "withdrawn-request": "reject: ok; destroy: ok; accept: ok; server: [REJECTED 6]",
}


@pytest.fixture(scope="module")
def uml_needs_qemu():
    return not uml_starts()


@pytest.fixture
def prepared(request, guests):
    """A guest with ucm-test's network. Only User-Mode Linux has KASAN and lockdep."""
    def prepare(kind, kernel=kernels.UML, cpus=1):
        modules.build_tools()
        kernel = request.config.getoption("kernel") or kernel
        in_qemu = kernel == kernels.UML and request.getfixturevalue("uml_needs_qemu")
        [guest] = guests(Machine(kernel, request.config.getoption("stack"), cpus=cpus,
                                 poisoned=True, uml_in_qemu=in_qemu))
        guest.check(network_script(kind))
        return guest
    return prepare


def ours_only(request, why):
    if request.config.getoption("stack") == "linux":
        pytest.skip(why)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(request, prepared, name):
    if name == "withdrawn-request":
        ours_only(request, "on Linux's modules the destroy blocks for minutes")
    assert scenario(prepared("rxe"), name) == SCENARIOS[name]


@pytest.mark.parametrize("kind", ["rxe", "siw"])
def test_walks_upset_no_checker(prepared, kind):
    output = prepared(kind).check("ucm-test walk --seed 100 --count 8")
    assert counts_in(output.split("coverage\n")[1])["ESTABLISHED"] > 0


@pytest.mark.parametrize("kind, kernel, cpus",
                         [("rxe", kernels.UML, 1), ("siw", kernels.UML, 1), ("rxe", "6.12", 2)])
def test_threads_race_with_device_removal(request, prepared, kind, kernel, cpus):
    ours_only(request, "on Linux's modules a destroy after a reject blocks for minutes")
    guest = prepared(kind, kernel, cpus)
    removals = f"""for round in 1 2 3; do
        until rdma resource show cm_id | grep -q .; do :; done
        rdma link delete {kind}0 && rdma link add {kind}0 type {kind} netdev net0 || exit
    done"""
    output = guest.check(f"ucm-test races --seed 1 --steps 4000 --meanwhile '{removals}'")
    counts = counts_in(output)
    wanted = ["close", "destroy", "listen", "migrate", "ROUTE_RESOLVED", "DEVICE_REMOVAL"]
    if kind == "rxe":
        wanted += ["ESTABLISHED", "DISCONNECTED", "join", "leave"]
    assert [what for what in wanted if what not in counts] == []
    # Whatever was leaked keeps the device or a module from going.
    guest.check(f"rdma link delete {kind}0; rmmod rdma_ucm rdma_cm ib_cm iw_cm; modprobe rdma_ucm")
