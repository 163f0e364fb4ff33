# SPDX-License-Identifier: GPL-2.0
"""What /dev/infiniband/rdma_cm does with threads, faults, privileges and a device that goes."""

from dataclasses import replace

import pytest

from rig import Machine, kernels, modules, stress
from rig.kunit import uml_starts
from rig.machine import setup_script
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
    "restless-neighbour": "unread: [ADDR_RESOLVED, ROUTE_RESOLVED, UNREACHABLE -110]",
    "withdrawn-request": "reject: ok; destroy: ok; accept: ok; server: [REJECTED 6]",
}


@pytest.fixture(scope="module")
def uml_needs_qemu():
    return not uml_starts()


@pytest.fixture
def checking_machine(request):
    """User-Mode Linux has KASAN and lockdep, and is quick."""
    modules.build_tools()
    kernel = request.config.getoption("kernel") or kernels.UML
    in_qemu = kernel == kernels.UML and request.getfixturevalue("uml_needs_qemu")
    return Machine(kernel, request.config.getoption("stack"), cpus=1, poisoned=True,
                   uml_in_qemu=in_qemu)


@pytest.fixture
def prepared(guests, checking_machine):
    """A guest with ucm-test's network."""
    def prepare(kind):
        [guest] = guests(checking_machine)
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
    if name == "restless-neighbour":
        ours_only(request, "Linux's modules queue an event for each change")
    assert scenario(prepared("rxe"), name) == SCENARIOS[name]


@pytest.mark.parametrize("kind", ["rxe", "siw"])
def test_walks_upset_no_checker(prepared, kind):
    output = prepared(kind).check("ucm-test walk --seed 100 --count 8")
    assert counts_in(output.split("coverage\n")[1])["ESTABLISHED"] > 0


@pytest.mark.disruptive
def test_programs_and_the_kernel_race_with_device_removal(request, guests, checking_machine):
    """A slice of `make stress`. A slow host needs more rounds to reach everything."""
    ours_only(request, "on Linux's modules a destroy after a reject blocks for minutes")
    if checking_machine.kernel in kernels.DEBIAN:
        pytest.skip("the kernel consumer is built only for the kernels with checkers")
    machine = replace(checking_machine, devices=("rxe", "siw"))
    [guest] = guests(machine)
    goals = [*stress.COMMANDS, "ESTABLISHED", "DEVICE_REMOVAL", "accept on iWARP",
             "kernel established with a QP", "kernel refused connect request"]
    for seed in range(10):
        race = stress.Round(guest, machine, seed)
        counts = race.race(["kill", "rxe device", "siw device"], longest_pause=1.5)
        race.unload()
        if not (goals := [goal for goal in goals if not counts[goal]]):
            break
        guest.check(setup_script(machine))
    assert goals == []
