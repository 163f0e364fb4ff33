# SPDX-License-Identifier: GPL-2.0
"""Devices and modules go away while in use, and come back."""

from dataclasses import replace

import pytest

from programs import await_no_ids, cm_ids, live_connection, ping, serve
from rig.machine import DRIVERS, setup_script

pytestmark = pytest.mark.older_kernel
UNLOAD = "rmmod rdma_ucm rdma_cm ib_cm iw_cm"


@pytest.mark.parametrize("order", ["{driver} ib_uverbs rdma_ucm",
                                   "rdma_cm ib_uverbs rdma_ucm {driver}",
                                   "rdma_ucm {driver}"],
                         ids=["verbs-first", "cm-first", "left-to-modprobe"])
def test_device_removal_with_a_live_connection(guests, machine, device, order, port):
    if machine.stack == "linux" and order.startswith("rdma_"):
        pytest.skip("Linux's modules hang unless ib_uverbs is loaded before rdma_cm")
    kind = machine.devices[0]
    [guest] = guests(replace(machine, devices=()))
    guest.check(f"for name in {order.format(driver=DRIVERS[kind])}; do modprobe $name; done")
    guest.check(setup_script(machine))
    server, client = live_connection(guest, port)

    removal = guest.start(f"rdma link delete {device}")
    server.await_output("device removal", timeout=30)
    # ib_uverbs waits for the programs to close the device.
    server.stop()
    client.stop()
    removal.check()
    assert guest.check("ls /sys/class/infiniband") == ""

    guest.check(f"rdma link add {device} type {kind} netdev net0")
    ping(guest, guest, guest.address, port)
    guest.check(f"ip link delete net0; {UNLOAD} {DRIVERS[kind]} ib_uverbs")


def test_wildcard_listener_follows_devices(guest, machine, device, port):
    kind = machine.devices[0]
    serve(guest, f"rping -s -a 0.0.0.0 -p {port}", port)
    guest.check(f"ip link add late type dummy; rdma link add late0 type {kind} netdev late")
    assert {entry["ifname"] for entry in cm_ids(guest, state="LISTEN")} == {device, "late0"}
    guest.check("rdma link delete late0; ip link delete late")
    assert {entry["ifname"] for entry in cm_ids(guest, state="LISTEN")} == {device}


def test_modules_in_use_stay_and_then_reload(guest, port):
    jobs = live_connection(guest, port)
    assert "in use" in guest.run("rmmod rdma_ucm").output
    # Killed programs leave disconnects and timewait behind for the unload to deal with.
    for job in jobs:
        job.stop()
    await_no_ids(guest)
    guest.eventually("grep -x 0 /sys/module/rdma_ucm/refcnt")
    guest.check(UNLOAD)
    leftovers = guest.check("""ls -d /dev/infiniband/rdma_cm /sys/kernel/config/rdma_cm \\
        /proc/sys/net/{rdma_ucm,iw_cm}/* /sys/class/infiniband/*/ports/1/cm_* 2>/dev/null || :""")
    assert leftovers == ""
    guest.check("modprobe rdma_ucm")
    ping(guest, guest, guest.address, port)
