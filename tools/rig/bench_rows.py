# SPDX-License-Identifier: GPL-2.0
"""The benchmark's rows: the work, the guests that it runs on, and the target."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from . import bench_driver as driver
from . import bench_inspect as inspect
from . import bench_measure as measure
from . import bench_transfer as transfer
from .bench_measure import Measure
from .host import RigError
from .machine import Machine
from .qemu import STEADY_CPU


@dataclass(frozen=True)
class Setting:
    machine: Machine
    two_guests: bool = False
    lineups: tuple[str, ...] | None = None  # if not all of them
    kernel: str | None = None  # whatever kernel the other rows run on

    def on(self, kernel: str) -> "Setting":
        return replace(self, machine=replace(self.machine, kernel=self.kernel or kernel))


COUNTED = Setting(Machine(counted=True, devices=("rxe", "siw")))
BACKPORTS = replace(COUNTED, kernel="backports")
COUNTED_ON_OURS = Setting(Machine(counted=True), lineups=("ours",))
INFINIBAND = Setting(Machine(counted=True, devices=("mlx4",)))
# Linux's line-up gets mlx4 instead.
DRIVER = Setting(Machine(counted=True, devices=("hermon",)))
# NVMe makes no more queues of a kind than there are CPUs.
COUNTED_8_CPUS = Setting(Machine(counted=True, qemu_arguments=("-smp", "8")))
PARALLEL = Setting(Machine(cpus=2, parallel=True))
# A spinlock reaches its tracepoint only with a third CPU, and not under a hypervisor.
CONTENDED = Setting(Machine(cpus=4, parallel=True,
                            qemu_arguments=("-cpu", f"{STEADY_CPU},-hypervisor")))
CABLED = Setting(Machine(cpus=1), two_guests=True)
CABLED_FOR_FILES = replace(CABLED, lineups=("ours",))
CARDS_FOR_FILES = replace(CABLED_FOR_FILES, machine=Machine(cpus=1, devices=("hermon",)))

INSTRUCTIONS, RATE = "instructions", "lives/s"
FLAT = 1.25  # the most that an operation may cost among many, relative to among few


@dataclass(frozen=True)
class Row:
    name: str
    group: str
    work: str
    measure: Measure
    target: float = 1.0  # how many times better than Linux's modules
    unit: str = INSTRUCTIONS
    setting: Setting = COUNTED
    among_few: str | None = None  # the row that this one must stay within FLAT of
    too_slow_on_linux: bool = False


def _flat(name: str, work: str, among: Callable[[int], Measure], many: int = 20_000) -> list[Row]:
    base = f"{name}-few"
    return [Row(base, "flat", work.format(100), among(100)),
            Row(name, "flat", work.format(many), among(many), among_few=base),
            Row(f"{name}-100k", "huge", work.format(100_000), among(100_000), among_few=base,
                too_slow_on_linux=name == "close")]


def _flat_probe(name: str, work: str, many: int = 20_000) -> list[Row]:
    return _flat(name, work, lambda ids: measure.probe(f"{name} --among {ids} --count 500"), many)


def _two_guests(name: str, work: str, storm: Measure, target: float) -> Row:
    return Row(name, "storms", work, storm, target, "seconds", CABLED)


def _qp_life(name: str, where: str, work: driver.Work) -> list[Row]:
    units = {"": driver.INSTRUCTIONS, "-mmio": driver.ACCESSES, "-commands": driver.COMMANDS}
    return [Row(name + suffix, "driver", f"a QP's life in {where}", driver.Cost(work, unit), 1.5,
                unit, DRIVER) for suffix, unit in units.items()]


def _posting(name: str, work: str, kind: str, batch: int = 1) -> Row:
    return Row(name, "driver", work, driver.posting(kind, batch), setting=DRIVER)


_IWARP = "--address 198.51.100.1"
_COLD = f"resolve --server-addr {measure.NEIGHBOUR} --among 1 --count 30"

ROWS = [
    # First, while no table has been grown by an earlier row.
    Row("memory", "scale", "an end of 20,000 connections", measure.memory(20_000), 1.5, "bytes"),

    Row("serial", "core", "one life at a time", measure.Lives(), 1.5),
    Row("flight", "core", "32 lives in flight", measure.Lives("--in-flight 32", 3000), 2),
    Row("qp", "core", "32 in flight, with QPs", measure.Lives("--in-flight 32 --qp"), 1.3),

    Row("newest-serial", "newest", "one life at a time, newest kernel", measure.Lives(), 1.5,
        setting=BACKPORTS),
    Row("newest-flight", "newest", "32 in flight, newest kernel",
        measure.Lives("--in-flight 32", 3000), 2, setting=BACKPORTS),

    Row("ib-serial", "ib", "one life at a time on InfiniBand", measure.Lives(count=500),
        setting=INFINIBAND),
    Row("ib-flight", "ib", "32 in flight on InfiniBand", measure.Lives("--in-flight 32", 1000), 2,
        setting=INFINIBAND),

    # Linux maps and unmaps the card's memory for a QP that has no neighbours, so both cases count.
    *_qp_life("user-qp", "a process", driver.in_a_process(1)),
    *_qp_life("user-qps", "a process, one of 32", driver.in_a_process(32)),
    *_qp_life("kernel-qp", "the kernel", driver.in_the_kernel("lives")),
    *_qp_life("kernel-qps", "the kernel, one of 32", driver.in_the_kernel("lives", 32)),
    _posting("post", "an RC message: two posts, two completions", "sends"),
    _posting("post-32", "the same, 32 at a time", "sends", 32),
    _posting("post-srq", "the same one at a time, with an SRQ", "shared"),
    _posting("post-ud", "a UD message", "datagrams"),
    _posting("post-atomic", "an atomic: one post, one completion", "atomics"),
    # Last in its guest, which it leaves without a subnet.
    Row("probe-memory", "driver", "memory after probe", driver.memory_after_probe, 2, "KiB",
        DRIVER),

    Row("ipv6", "wide", "one life at a time, IPv6", measure.Lives("--address $ADDRESS6", 1000)),
    Row("sidr", "wide", "a datagram service look-up",
        measure.Lives("--datagram", 1000, mads=measure.DATAGRAM_MADS)),
    Row("iwarp", "wide", "one iWARP life at a time", measure.Lives(f"{_IWARP} --qp", 500, mads=())),
    Row("iwarp-flight", "wide", "32 iWARP lives in flight",
        measure.Lives(f"{_IWARP} --qp --in-flight 32", 500, mads=())),
    Row("iwarp-listen", "wide", "an iWARP listener's life", measure.probe(f"listen {_IWARP}")),
    Row("listen", "wide", "a RoCE listener's life", measure.probe("listen")),
    Row("multicast", "wide", "a multicast join and leave", measure.probe("multicast --count 300")),
    Row("cold-neighbour", "wide", "an address resolution that needs ARP", measure.with_neighbour(
        measure.probe(f"{_COLD} --prepare 'ip neighbour flush dev near'", per=1000)),
        unit="guest µs"),
    Row("kernel", "wide", "kernel API, one life at a time", measure.kernel_lives(1, 2000)),
    Row("kernel-flight", "wide", "kernel API, 32 lives in flight",
        measure.kernel_lives(32, 2000)),
    Row("cmtime", "wide", "a connection in rdma-core's cmtime", measure.cmtime(200)),
    Row("nvme", "wide", "NVMe-oF connect, 16 queues", measure.nvme_connect(16),
        unit="guest ms", setting=COUNTED_8_CPUS),

    Row("idle", "flat", "a life beside 25,000 connections", measure.Lives(count=1000, idle=25_000),
        among_few="serial"),
    Row("idle-100k", "huge", "a life beside 50,000 connections",
        measure.with_all_ports(measure.Lives(count=1000, idle=50_000)), among_few="serial"),
    Row("listeners", "flat", "a life beside 20,000 listeners",
        measure.Lives("--port 2000 --listeners 20000", 1000), among_few="serial"),
    *_flat_probe("destroy", "a destroy among {:,} unread events"),
    *_flat_probe("migrate", "a migration among {:,} unread events"),
    *_flat_probe("close", "closing a channel, per id of {:,}"),
    *_flat_probe("resolve", "an ephemeral port among {:,}", 25_000),
    *_flat("neighbour", "a neighbour update among {:,} ids", measure.neighbour_events),

    *(Row(f"{operation}-{device}", "files", f"cmxx {operation}, 128 MiB on {device}",
          transfer.file(device, operation, transfer.LARGE))
      for device in transfer.DEVICES for operation in transfer.OPERATIONS),
    *(Row(f"{operation}-cable", "cable", f"cmxx {operation}, 48 MiB between two guests",
          transfer.file_between_guests(operation, 48 << 20), unit="seconds",
          setting=CABLED_FOR_FILES) for operation in transfer.OPERATIONS),
    *(Row(f"{operation}-card", "cards", f"cmxx {operation}, 256 MiB between two cards",
          transfer.file_between_guests(operation, 256 << 20), unit="seconds",
          setting=CARDS_FOR_FILES) for operation in transfer.OPERATIONS),
    Row("send-small", "files", "cmxx send, 1 KiB on rxe",
        transfer.file("rxe", "send", transfer.SMALL)),

    *(Row(name, "inspect", f"cmxx {arguments} among {inspect.IDS:,} ids",
          inspect.command(arguments), setting=COUNTED_ON_OURS)
      for name, arguments in inspect.COMMANDS.items()),

    Row("two-cpus", "scale", "two process pairs on two CPUs", measure.throughput(2, 1500),
        unit=RATE, setting=PARALLEL),
    Row("locks", "scale", "lock waits in 1,000 lives on four CPUs", measure.lock_waits(4, 2000),
        unit="waits", setting=CONTENDED),

    _two_guests("storm", "10,000 connections at once", measure.storm(10_000), 3),
    _two_guests("storm-again", "the same on warm guests, median of 5",
                measure.median_of(5, measure.storm(10_000)), 3),
    _two_guests("backlog-128", "2,000 clients, backlog 128, 500 µs",
                measure.storm(2000, "--backlog 128 --accept-delay 500"), 12),
    _two_guests("backlog-16", "500 clients, backlog 16, 500 µs",
                measure.storm(500, "--backlog 16 --accept-delay 500"), 25),
    _two_guests("loss", "500 connections, 1% loss each way",
                measure.median_of(5, measure.storm(500, loss_percent=1)), 10),
]


def select(names: list[str], kernel: str) -> list[Row]:
    """The rows with these names or in these groups, and those that they are compared with."""
    wanted = {name.lower() for name in names}
    groups = dict.fromkeys(row.group for row in ROWS)
    if unknown := wanted - {"all", *groups, *(row.name for row in ROWS)}:
        raise RigError(f"no row or group is called {', '.join(sorted(unknown))}\n"
                       f"groups: all {' '.join(groups)}\n"
                       f"rows: {' '.join(row.name for row in ROWS)}")
    chosen = [row for row in ROWS if wanted & {"all", row.group, row.name}]
    baselines = {row.among_few for row in chosen}
    return [replace(row, setting=row.setting.on(kernel))
            for row in ROWS if row in chosen or row.name in baselines]
