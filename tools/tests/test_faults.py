# SPDX-License-Identifier: GPL-2.0
"""Each allocation and user copy of the five modules fails in turn. This is `make faults`.

fault-test checks that each life ends in an error or a final event. kunit/cma/faults.cpp fails the
devices' operations.
"""

import shlex
from collections import Counter

import pytest

from programs import await_no_ids
from rig import Machine, kernels, leaks, mended_siw, modules, subnet, upsets

pytestmark = pytest.mark.slow

MANAGER = ("ib_cm", "iw_cm", "rdma_cm", "rdma_ucm")
ON_SIW = "198.51.100.1"
EVERY_REPEAT = 64
TIMEOUT = 900

software = pytest.mark.xdist_group("faults-software")
hardware = pytest.mark.xdist_group("faults-card")


def unload(*names):
    """A script that removes those of the modules that are there, the last first."""
    return "; ".join(f"[ ! -e /sys/module/{name} ] || rmmod {name}" for name in reversed(names))


class Sweeps:
    """Runs fault-test, and keeps the faults that it has lived through."""

    def __init__(self, guest):
        self.guest, self.faults = guest, []
        self.helpers = modules.build(kernels.kernel(kernels.CHECKED)) / "kunit"
        guest.check(f"""[ -e /sys/module/fail_each ] && exit
            insmod {self.helpers}/starve/fail_each.ko; ip link add spare type dummy""")

    def lives(self, address, names):
        """Bursts fail the cleaning up and the retries too."""
        self._sweep("allocation", f"{EVERY_REPEAT} 1 {address} {names}")
        self._sweep("burst", f"1 6 {address} {names}")
        self._sweep("copy", f"{EVERY_REPEAT} 1 {address} {names}")
        await_no_ids(self.guest)

    def script(self, attempt, undo):
        """Only the first allocation of each call into ib_core fails: there can be thousands."""
        self._sweep("allocation", f"1 1 --script {shlex.join([attempt, undo])}")

    def _sweep(self, kind, arguments):
        copies = f"echo {int(kind == 'copy')} >/sys/module/fail_each/parameters/copies"
        output = self.guest.check(f"{copies}; fault-test {arguments}", TIMEOUT)
        self.faults += [(kind, *line.split()[1:3]) for line in output.splitlines()
                        if line.startswith("fault ")]

    def finish(self, allocating, copying=()):
        """Those modules must have met such faults."""
        lives = Counter(fault[:2] for fault in self.faults)
        chains = Counter(fault[:2] for fault in set(self.faults))
        for kind, module in sorted(lives):
            print(f"{module}: {kind}: {lives[kind, module]} on {chains[kind, module]} call chains")
        assert all(lives["allocation", module] for module in allocating)
        assert all(lives["copy", module] for module in copying)
        self.guest.check(unload(*MANAGER))
        leaks.check(self.guest)
        self.guest.check("modprobe rdma_ucm")


def sweeps_on(guests, *devices):
    """The clock of a counted guest leaps over the waits for retries."""
    modules.build_tools()
    machine = Machine(kernel=kernels.CHECKED, devices=devices, counted=True)
    [guest] = guests(machine)
    if "siw" in devices:
        guest.check(upsets.replace_siw(machine, mended_siw.module(kernels.kernel(machine.kernel))))
    return Sweeps(guest)


@software
def test_lives_on_software_devices(guests):
    sweeps = sweeps_on(guests, "rxe", "siw")
    sweeps.lives("$ADDRESS", "connection rejection look-up multicast")
    sweeps.lives(ON_SIW, "connection rejection")
    sweeps.script(f"insmod {sweeps.helpers}/bench/cm_bench.ko address=$ADDRESS lives=1",
                  unload("cm_bench"))
    sweeps.finish(MANAGER, ["rdma_ucm"])


@software
def test_loading_and_a_new_device(guests):
    sweeps = sweeps_on(guests, "rxe", "siw")
    guest = sweeps.guest
    guest.check(unload(*MANAGER))
    for name in MANAGER:
        sweeps.script(f"modprobe {name}", unload(name))
        guest.check(f"modprobe {name}")

    listener = guest.start("exec rping -s -a 0.0.0.0 -p 7000")
    guest.await_listener(7000)
    guest.check("dmesg --clear")
    sweeps.script("rdma link add rxe1 type rxe netdev spare", "rdma link delete rxe1")
    # ib_core tells nobody that a device is left without a connection manager.
    said = guest.check("dmesg --notime")
    for complaint in ("ib_cm: rxe1: cannot be used", "rdma_cm: rxe1: cannot be used",
                      "rdma_cm: rxe1: cannot listen"):
        assert complaint in said
    listener.stop()
    await_no_ids(guest)
    sweeps.finish(MANAGER)


@hardware
@pytest.mark.disruptive
def test_lives_on_a_card(guests):
    sweeps = sweeps_on(guests, "hermon")
    sweeps.lives("$ADDRESS", "verbs connection look-up multicast")
    sweeps.guest.check(f"{subnet.STOP_OPENSM}; {unload('hermon', 'ib_ipoib')}")
    sweeps.finish(["hermon", "ib_cm", "rdma_cm", "rdma_ucm"], ["hermon", "rdma_ucm"])
    assert sweeps.guest.model.counters()["violations"] == 0, sweeps.guest.model.log()
