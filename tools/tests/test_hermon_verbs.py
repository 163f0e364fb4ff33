# SPDX-License-Identifier: GPL-2.0
"""The verbs of hermon.ko where they go beyond what test_model_verbs.py asks of any driver."""

from dataclasses import replace

import pytest

from rig import bench_driver, nvme, subnet
from test_consumers import assert_carries_data

pytestmark = pytest.mark.devices("hermon")

KERNEL_WORKS = ["lives", "sends", "shared", "datagrams", "atomics"]


@pytest.fixture
def guest(guests, machine, device):
    guest, = guests(replace(machine, model_options=("--ports", "2")))
    guest.check(subnet.await_port(device, 2), 60)
    return guest


def in_the_kernel(guest, work, rounds, batch=1):
    return bench_driver.in_the_kernel(work, batch)(guest, rounds)


@pytest.mark.older_kernel
def test_a_process_gets_only_what_is_its_own(guest, device):
    before = guest.model.log()
    assert guest.check(f"verbs-test {device} driver", 90).count("ok ") == 8
    assert guest.model.log() == before


@pytest.mark.older_kernel
@pytest.mark.parametrize("delay", ["0", "200us"])
def test_the_kernels_rings_go_round(guest, delay):
    guest.model.apply(f"--delay-completions {delay}")
    before = guest.model.counters()
    for work in KERNEL_WORKS:
        guest.check(in_the_kernel(guest, work, rounds=15, batch=29), 60)
    new = guest.model.counters() - before
    assert new["completions"] >= 7 * 15 * 29 and not new["violations"]


def test_the_subnet_manager_hears_of_changes(guest, device):
    """A port that starts a subnet manager changes its capabilities, and sends a trap."""
    guest.start("exec sleep 100 <>/dev/infiniband/issm1")
    guest.eventually("grep 'num:144' /run/opensm/log", 30)
    guest.check(f"echo -n 'a new name' >/sys/class/infiniband/{device}/node_desc")
    assert "a new name" in guest.check("smpquery -D nodedesc 0", 30)


def test_errors_are_counted(guest, device):
    counter = f"sleep 0.1; cat /sys/class/infiniband/{device}/hw_counters/sq_num_tree"
    before = int(guest.check(counter))
    guest.check(f"verbs-test {device} peer_is_gone", 30)
    assert int(guest.check(counter)) == before + 1


def test_a_refusal_to_stop_a_user_qp_spares_the_card(guest, device):
    guest.model.apply("--fail-command 2ERR_QP,count=1")
    cases = guest.run(f"verbs-test {device} error_flushes_both_queues rc_send", 30).output
    assert "FAILED error_flushes_both_queues: modify a QP" in cases and "ok rc_send" in cases


@pytest.mark.slow
@pytest.mark.older_kernel
@pytest.mark.disruptive
def test_consumers_let_go_of_a_failed_card(guest, services, port):
    guest.check("modprobe nvmet-rdma use_srq=1")
    export = nvme.Export(guest, guest.address, port)
    export.open()
    disk = export.connect(guest)
    assert_carries_data(guest, disk, nvme.BACKING_FILE)
    guest.start(f"while dd if={disk} of=/dev/null bs=64K iflag=direct status=none; do :; done")
    before = guest.model.counters()["commands.RTR2RTS_QP"]
    poster = guest.start(in_the_kernel(guest, "sends", rounds=10**9))
    assert any(guest.model.counters()["commands.RTR2RTS_QP"] > before or guest.check("sleep 0.2")
               for _ in range(150))

    guest.model.apply("--catastrophic-error")
    assert "Software caused connection abort" in poster.wait(60).output  # its requests flushed
    # Less than the minute for which ib_core waits on a QP that has an SRQ.
    export.close(guest, timeout=50)
    guest.check("rmmod nvme_rdma ib_ipoib", 50)
    guest.eventually("! rdma resource show qp | grep -E 'nvme|ipoib'", 30)
