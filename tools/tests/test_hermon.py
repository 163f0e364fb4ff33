# SPDX-License-Identifier: GPL-2.0
"""hermon.ko as a PCI driver: coming and going, and everything that can fail on the way."""

import re
import time
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from programs import live_connection, ping
from rig import kernels, modules, subnet
from rig.host import output_of

pytestmark = pytest.mark.devices("hermon")

DRIVER = "/sys/bus/pci/drivers/hermon"
HELD = """awk -v RS= '/\\[hermon\\]/ { gsub(/\\n +/, " < "); print "kmalloc", $0 }' \\
        /sys/kernel/debug/slab/kmalloc-*/alloc_traces
    grep -h hermon /proc/interrupts /proc/iomem
    grep 'phys=.* ioremap' /proc/vmallocinfo
    ls /sys/class/infiniband"""


class Card:
    """A guest's only card."""

    def __init__(self, guest):
        self.guest, self.model = guest, guest.model
        self.slot, *resources = guest.check("""cd /sys/bus/pci/devices
            mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
            slot=$(dirname $(grep -lx 0x15b3 */vendor)); echo $slot; cat $slot/resource
            """).splitlines()
        self.bars = [range(*(int(word, 16) for word in line.split()[:2])) for line in resources]

    def _tell_driver(self, what):
        """Returns whether that worked, and what the kernel said meanwhile."""
        done = self.guest.run(f"""dmesg --clear; status=0
            echo {self.slot} >{DRIVER}/{what} || status=1; dmesg --notime; exit $status""", 60)
        return done.status == 0, done.output

    def bind(self):
        return self._tell_driver("bind")

    def unbind(self):
        done, said = self._tell_driver("unbind")
        assert done, said
        return said

    def held(self):
        """What the driver has of the kernel, one thing a line."""
        return "\n".join(filter(self._is_ours, self.guest.run(HELD, 30).output.splitlines()))

    def _is_ours(self, line):
        if line.startswith("kmalloc"):
            # hermon.ko may lie where the start function of an earlier module was.
            return any("[hermon]" in frame and not caller.startswith("do_one_initcall")
                       for frame, caller in pairwise(line.split(" < ")[:4]))
        mapping = re.search(r"phys=(\w+) ioremap", line)
        return not mapping or any(int(mapping[1], 16) in bar for bar in self.bars)

    def assert_released(self):
        """What goes through kfree_rcu() lingers for some seconds."""
        for _ in range(30):
            if not (held := self.held()):
                return
            self.guest.check("sleep 1")
        pytest.fail(f"the driver left this behind:\n{held}")

    def free_kib(self):
        """Pages that wait in the lists of the CPUs count as free."""
        return int(self.guest.check("""sync; echo 3 >/proc/sys/vm/drop_caches
            awk '/nr_free_pages|count:/ { pages += $2 } END { print 4 * pages }' /proc/zoneinfo"""))

    def commands(self):
        return Counter({name.removeprefix("commands."): count
                        for name, count in self.model.counters().items()
                        if name.startswith("commands.")})

    def assert_works(self):
        """The card is unbound before and after."""
        before = self.model.counters()["violations"]
        bound, said = self.bind()
        assert bound and "failed" not in said, said
        self.guest.check("ibv_devinfo -d hermon_0", 30)
        assert "halted" not in self.unbind()
        assert self.model.counters()["violations"] == before, self.model.log()
        self.assert_released()


def tracked(machine, **changes):
    return replace(machine, poisoned=False, kernel_arguments=("slub_debug=FZPU,kmalloc-*",),
                   **changes)


@pytest.fixture
def card(guests, machine):
    """Unbound, in a guest whose clock leaps over resets and time-outs."""
    card = Card(*guests(tracked(machine, counted=True, opensm=None, memory_mib=1024)))
    card.guest.check("modprobe -r ib_ipoib; modprobe hermon")
    if card.guest.run(f"test -e {DRIVER}/{card.slot}").status == 0:
        card.unbind()
    return card


@pytest.fixture
def live_card(guests, machine):
    return Card(*guests(tracked(machine)))


def turns(commands):
    """Each use of each command. Of the many that read a table, the first few and the last."""
    return [(name, skip) for name, count in commands.items() for skip in range(count)
            if count <= 20 or skip < 4 or skip == count - 1]


def ping_pong(guest, server_options, client_options):
    """Twenty checked messages each way, and an event for each."""
    command = "ibv_rc_pingpong -c -e -n 20"
    server = guest.start(f"{command} {server_options}")
    guest.eventually("ss -ltn | grep :18515", 30)
    guest.check(f"{command} {client_options} localhost", 30)
    assert "invalid data" not in server.check(30)


def watch(condition):
    """For a guest that no longer answers."""
    for _ in range(300):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail("the guest never got that far")


def test_linux_stays_the_default(machine):
    kernel = kernels.kernel(machine.kernel)
    tree = modules.tree(kernel, machine.stack, with_driver=True)
    driver = tree / "updates/hermon.ko"
    assert output_of(["modinfo", "-F", "alias", driver]) == ""
    assert set(output_of(["modinfo", "-F", "depends", driver]).strip().split(",")) \
        <= {"ib_core", "ib_uverbs"}
    assert output_of(["modprobe", "-d", tree.parents[2], "-S", kernel.release, "--resolve-alias",
                      "pci:v000015B3d0000673Csv000015B3sd0000673Cbc0Csc06i00"]) == "mlx4_core\n"


def test_binding_and_loading_leak_nothing(card):
    assert card.bind()[0]
    for sign in ("kmalloc", "hermon-0@", "ioremap", "hermon_0"):
        assert sign in card.held(), "a leak of this kind would go unnoticed"
    card.unbind()
    card.assert_works()

    before = card.free_kib()
    card.guest.check("""for _ in 1 2; do
        rmmod hermon; modprobe hermon; test -e /sys/class/infiniband/hermon_0; done""", 60)
    in_use = before - card.free_kib()
    card.unbind()
    card.assert_released()
    assert before - card.free_kib() < in_use / 8


def test_a_refused_command_ends_the_probe(card):
    card.model.apply("--fail-command INIT_HCA,status=8,count=1")
    bound, said = card.bind()
    assert not bound
    assert "INIT_HCA (modifier 0x0) failed: beyond the card's limits (status 0x8)" in said
    assert "cannot initialise the card: -ENOMEM" in said
    card.assert_released()
    card.assert_works()


@pytest.mark.parametrize("name", [pytest.param("RUN_FW", marks=pytest.mark.slow), "NOP"],
                         ids=["polled", "by_event"])
def test_an_unanswered_command_ends_the_probe(card, name):
    card.model.apply(f"--ignore-command {name},count=1")
    bound, said = card.bind()
    assert not bound
    assert f"{name} got no answer in 60 s" in said and "the card is halted" in said
    card.assert_released()
    card.assert_works()


@pytest.mark.slow
def test_every_command_of_the_probe_may_fail(card):
    before = card.commands()
    assert card.bind()[0]
    needed = card.commands() - before
    card.unbind()
    assert needed.keys() >= {"QUERY_FW", "MAP_ICM", "INIT_HCA", "SW2HW_EQ", "NOP", "MAD_IFC"}

    violations = card.model.counters()["violations"]
    fatal = set()
    for name, skip in turns(needed):
        card.model.apply(f"--fail-command {name},status=1,skip={skip},count=1")
        bound, said = card.bind()
        assert re.search(f"{name} .*failed: internal error", said), (name, skip, said)
        if bound:  # the driver has another way, or a client of ib_core does without the card
            card.unbind()
        else:
            assert ": cannot " in said
            fatal.add(name)
        card.assert_released()
        assert card.model.counters()["violations"] == violations, (name, skip, card.model.log())
    assert fatal >= {"QUERY_FW", "MAP_FA", "RUN_FW", "QUERY_DEV_CAP", "QUERY_PORT", "SET_ICM_SIZE",
                     "MAP_ICM_AUX", "MAP_ICM", "INIT_HCA", "QUERY_ADAPTER", "SW2HW_EQ",
                     "NOP", "CONF_SPECIAL_QP"}
    card.assert_works()


@pytest.mark.slow
def test_every_command_of_the_removal_may_fail(card):
    assert card.bind()[0]
    before = card.commands()
    card.unbind()
    needed = card.commands() - before
    assert needed.keys() >= {"2RST_QP", "HW2SW_CQ", "CLOSE_HCA", "UNMAP_ICM", "UNMAP_FA"}

    for name, skip in turns(needed):
        assert card.bind()[0]
        card.model.apply(f"--fail-command {name},status=1,skip={skip},count=1")
        said = card.unbind()
        assert re.search(f"{name} .*failed: internal error", said), (name, skip, said)
        if re.match("2RST|HW2SW|UNMAP|CLOSE_HCA", name):
            assert "the card is halted" in said
        card.assert_released()
    card.assert_works()


@pytest.mark.slow
def test_every_allocation_of_the_probe_may_fail(card, machine):
    guest, settings, plenty = card.guest, "/sys/module/starve/parameters", 10**6
    guest.check(f"insmod {modules.build(kernels.kernel(machine.kernel))}/kunit/starve/starve.ko")

    def bind(allowed, refusals):
        guest.check(f"cd {settings}; echo {allowed} >allowed; echo {refusals} >refusals")
        bound, said = card.bind()
        left = guest.check(f"cd {settings}; cat allowed refusals").split()
        if bound:
            card.unbind()
        card.assert_released()
        return bound, said, allowed - int(left[0]), refusals - int(left[1])

    bound, _, needed, _ = bind(plenty, 1)
    assert bound and needed > 50
    violations = card.model.counters()["violations"]
    complaints = set()
    # Once memory has run out it stays so, even for the cleaning up.
    for allowed in range(needed):
        bound, said, _, refused = bind(allowed, plenty)
        assert refused, allowed
        assert bound or re.search(": cannot |failed with error -12", said), (allowed, said)
        complaints.update(re.findall(": cannot (.*): -ENOMEM", said))
    assert complaints >= {"enable the PCI function", "map the registers", "start the firmware",
                          "map the card's tables", "set up the driver's resources",
                          "set up the event queues", "register the device"}
    # When only a large block is not to be had, smaller ones do.
    assert any(bind(allowed, 1)[0] for allowed in range(20, 26))
    assert card.model.counters()["violations"] == violations, card.model.log()
    guest.check("rmmod starve")
    card.assert_works()


@pytest.mark.slow
def test_a_card_that_linux_has_is_left_alone(card):
    card.guest.check(f"""rmmod hermon; modprobe mlx4_ib; modprobe hermon
        test -e /sys/class/infiniband/mlx4_0 -a ! -e {DRIVER}/{card.slot}
        modprobe -r mlx4_ib mlx4_core""", 60)
    card.assert_works()


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_shutdown_closes_the_card(card, pool):
    assert card.bind()[0]
    before = card.commands()
    # reboot(2) with "halt" runs the drivers' shutdown functions, and leaves QEMU running.
    card.guest.start("python3 -c 'import ctypes; ctypes.CDLL(None).reboot(0xcdef0123)'")
    watch(lambda: "System halted" in card.guest.console.read_text(errors="replace"))
    closing = card.commands() - before
    pool.release()
    assert closing["CLOSE_HCA"] == closing["UNMAP_FA"] == 1


@pytest.mark.slow
def test_thousands_of_cqs_get_memory_and_an_event_queue_on_demand(guests, machine):
    guest, = guests(replace(machine, cpus=1))
    before = guest.model.counters()
    holder = guest.start("""exec python3 -uc '
import signal
from pyverbs.cq import CQ
from pyverbs.device import Context
context = Context(name="hermon_0")
held = [CQ(context, 1) for _ in range(4200)]
print("holding")
signal.pause()'""")
    holder.await_output("holding", 100)
    ping_pong(guest, "-d hermon_0", "-d hermon_0")
    assert int(guest.check("awk '/hermon-2@/ { print $2 }' /proc/interrupts")) >= 20

    holder.stop()
    new = guest.model.counters() - before
    assert new["commands.SW2HW_EQ"] == 1 and not new["violations"]
    assert new["commands.MAP_ICM"] >= 16
    # What stays: the two arrays of an idle chunk of CQs, an idle chunk of MTTs, and the new EQ's.
    assert new["commands.MAP_ICM"] - new["commands.UNMAP_ICM"] <= 4


@pytest.mark.slow
def test_a_process_that_overruns_an_event_queue_loses_nobody_an_event(guests, machine, port):
    guest, = guests(replace(machine, cpus=1))
    guest.check("verbs-test hermon_0 an_overwritten_event_arrives_once", 60)
    said = guest.check("dmesg")
    assert "has overrun; its CQs are all notified" in said and "halted" not in said
    ping(guest, guest, guest.address, port)


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_process_whose_qps_all_fail_at_once_does_not_halt_the_card(guests, machine, port):
    guest, = guests(replace(machine, cpus=1))
    guest.check("ulimit -l unlimited; verbs-test hermon_0 thousands_fail_at_once", 600)
    said = guest.check("dmesg")
    assert "has overrun; some errors of QPs" in said and "halted" not in said
    ping(guest, guest, guest.address, port)


@pytest.mark.slow
@pytest.mark.disruptive
def test_a_suspend_closes_the_card_and_a_resume_opens_it(card, pool):
    assert card.bind()[0]
    before = card.commands()
    # The guest's files do not come back from this, so only the card is watched.
    card.guest.start("echo devices >/sys/power/pm_test; echo freeze >/sys/power/state")
    watch(lambda: (card.commands() - before)["INIT_PORT"] == 2)
    seen = card.commands() - before
    violations = card.model.counters()["violations"]
    pool.release()
    assert seen["UNMAP_FA"] == seen["RUN_FW"] == 1 and not violations


def revive(card, port):
    """Binds the card, and shows that data flows again."""
    guest = card.guest
    assert card.bind()[0]
    guest.check("\n".join([
        subnet.start_opensm(), subnet.name_netdev("hermon_0", "net0"),
        "ip link set net0 up; ip address add $ADDRESS/24 dev net0",
        subnet.await_carrier("net0")]), 60)
    ping(guest, guest, guest.address, port)


@pytest.mark.slow
@pytest.mark.older_kernel
@pytest.mark.disruptive
@pytest.mark.parametrize("fault, message", [
    (None, None),
    ("--catastrophic-error", "catastrophic error; the card is halted")], ids=["healthy", "failed"])
def test_unbinding_under_traffic(live_card, port, fault, message):
    card, guest = live_card, live_card.guest
    live_connection(guest, port)
    watcher = guest.start("exec stdbuf -oL ibv_asyncwatch -d hermon_0")
    watcher.await_output("async event FD", 30)
    sent = card.model.counters()["packets.rc"]
    while card.model.counters()["packets.rc"] < sent + 100:
        guest.check("sleep 0.1")

    if fault:
        card.model.apply(fault)
        guest.eventually(f"dmesg | grep '{message}'", 30)
        assert "word 0 of the error buffer is 0x01000000" in guest.check("dmesg")
        watcher.await_output("IBV_EVENT_DEVICE_FATAL", 30)
    card.unbind()
    watcher.await_output("IBV_EVENT_DEVICE_FATAL", 30)
    guest.stop_jobs()
    guest.check("pkill -9 -F /run/opensm/pid || true; rm -f /run/opensm/pid")
    card.assert_released()
    revive(card, port + 1000)


@pytest.mark.slow
def test_two_cards_connect_and_leave_one_at_a_time(guests, machine, port):
    guest, = guests(replace(machine, devices=("hermon", "hermon")))
    before = [guest.model.counters(card)["packets.rc"] for card in (0, 1)]
    ping_pong(guest, "-d hermon_1", "-d hermon_0")
    assert all(guest.model.counters(card)["packets.rc"] > before[card] for card in (0, 1))

    guest.check(f"basename $(realpath /sys/class/infiniband/hermon_1/device) >{DRIVER}/unbind")
    assert guest.check("ls /sys/class/infiniband") == "hermon_0\n"
    ping(guest, guest, guest.address, port + 1000)


@pytest.mark.slow
def test_two_ports_have_their_own_links(guests, machine):
    guest, = guests(replace(machine, model_options=("--ports", "2")))
    guest.check(subnet.await_port("hermon_0", 2), 60)
    ping_pong(guest, "-d hermon_0 -i 2", "-d hermon_0 -i 1")

    watcher = guest.start("exec stdbuf -oL ibv_asyncwatch -d hermon_0")
    watcher.await_output("async event FD", 30)
    guest.model.apply("--link-down 2")
    watcher.await_output("IBV_EVENT_PORT_ERR (10), port 2", 30)
    assert "ACTIVE" in guest.check("cat /sys/class/infiniband/hermon_0/ports/1/state")
    guest.model.apply("--link-up 2")
    watcher.await_output("IBV_EVENT_PORT_ACTIVE (9), port 2", 60)
