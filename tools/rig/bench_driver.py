# SPDX-License-Identifier: GPL-2.0
"""The figures of hermon.ko and of Linux's mlx4, each on hermon-sim's card."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from . import modules, subnet
from .bench_measure import TIMEOUT, Figure, instructions_of
from .guest import Guest
from .host import BUILD, RigError
from .machine import Machine

INSTRUCTIONS, ACCESSES, COMMANDS = "instructions", "MMIO accesses", "commands"
_QP_LIFE = ("RST2INIT_QP", "INIT2RTR_QP", "RTR2RTS_QP", "2RST_QP")

# Takes a guest and a number of rounds, and gives the command that does so many.
Work = Callable[[Guest, int], str]


def with_stack(machine: Machine, stack: str) -> Machine:
    """Linux's stack has Linux's driver in place of ours."""
    swap = {"hermon": "mlx4"} if stack == "linux" else {}
    return replace(machine, stack=stack,
                   devices=tuple(swap.get(kind, kind) for kind in machine.devices))


def in_a_process(alive: int) -> Work:
    def command(_: Guest, rounds: int) -> str:
        return f"{modules.build_tools('build/bin/bench_qps')}/bench_qps {rounds} {alive}"
    return command


def in_the_kernel(work: str, batch: int = 1) -> Work:
    """The module works while it loads, and fails to load if an answer is wrong."""
    def command(guest: Guest, rounds: int) -> str:
        module = BUILD / guest.check("uname -r").strip() / "kunit/bench/verbs_bench.ko"
        return f"insmod {module} work={work} rounds={rounds} batch={batch}; rmmod {module.stem}"
    return command


def _spent(guest: Guest, command: str) -> Counter[str]:
    before = guest.model.counters()
    instructions = instructions_of(guest, command)
    spent = guest.model.counters() - before
    if spent["violations"]:
        raise RigError(f"the card refused something:\n{guest.model.log()}")
    spent[INSTRUCTIONS] = instructions
    spent[ACCESSES] = spent["mmio.reads"] + spent["mmio.writes"]
    spent[COMMANDS] = sum(count for name, count in spent.items() if name.startswith("commands."))
    return spent


@dataclass(frozen=True)
class Cost:
    """Of one operation, in `unit`. A run of no rounds shows what the rest costs."""

    work: Work
    unit: str = INSTRUCTIONS
    rounds: int = 1000
    batch: int = 1
    # What the card must have counted, at least once for each operation.
    evidence: tuple[str, ...] = tuple(f"commands.{name}" for name in _QP_LIFE)

    def __call__(self, guest: Guest) -> Figure:
        guest.check(self.work(guest, 10), TIMEOUT)  # warms the caches
        spent = _spent(guest, self.work(guest, self.rounds))
        spent.subtract(_spent(guest, self.work(guest, 0)))
        each = {name: count / (self.rounds * self.batch) for name, count in spent.items() if count}
        for name in self.evidence:
            if each.get(name, 0) < 1:
                raise RigError(f"the card counted {spent[name]} {name} in {self.rounds} rounds")
        return Figure(each[self.unit], each)


def posting(work: str, batch: int = 1) -> Cost:
    return Cost(in_the_kernel(work, batch), rounds=20_000 // batch, batch=batch,
                evidence=("completions",))


def memory_after_probe(guest: Guest) -> Figure:
    """KiB that binding takes, ib_core's MAD queues included. The guest has no subnet afterwards."""
    unbound, bound = map(int, guest.check(f"""
        free_kib() {{
            sleep 5; sync; echo 3 >/proc/sys/vm/drop_caches
            awk '/nr_free_pages|count:/ {{ pages += $2 }} END {{ print 4 * pages }}' /proc/zoneinfo
        }}
        card=$(realpath /sys/class/infiniband/*/device); driver=$(realpath $card/driver)
        rmmod ib_ipoib
        {subnet.STOP_OPENSM}
        basename $card >$driver/unbind; free_kib
        basename $card >$driver/bind; free_kib
        ls $card/infiniband/*/ports/1 >/dev/null""", TIMEOUT).split())
    return Figure(unbound - bound)
