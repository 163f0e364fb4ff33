# SPDX-License-Identifier: GPL-2.0
"""Races programs and a kernel consumer against devices that come and go, on the checked kernel."""

import argparse
import itertools
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from . import kernels, leaks, mended_siw, modules, subnet, upsets
from .guest import Guest
from .host import RigError, run_main
from .machine import DRIVERS, Machine, boot, setup_script
from .tally import Tally

COMMANDS = """create_id destroy_id bind_ip resolve_ip resolve_route query_route connect listen
    accept reject disconnect init_qp_attr get_event get_option set_option notify join_ip_mcast
    leave_mcast migrate_id query bind resolve_addr join_mcast""".split()

# The main events, as ucm-test and rdma_event_msg() name them.
_EVENTS = {"ADDR_RESOLVED": "address resolved", "ADDR_ERROR": "address error",
           "ROUTE_RESOLVED": "route resolved", "CONNECT_REQUEST": "connect request",
           "CONNECT_RESPONSE": "connect response", "UNREACHABLE": "unreachable",
           "REJECTED": "rejected", "ESTABLISHED": "established", "DISCONNECTED": "disconnected",
           "DEVICE_REMOVAL": "device removal", "MULTICAST_JOIN": "multicast join"}

# What a run must have counted on each kind of machine.
_GOALS = [*COMMANDS, *_EVENTS, "close", "listen in a namespace", "request of the kernel",
          "inspection",
          *(f"kernel refused {event}" for event in _EVENTS.values()),
          "kernel request of a program", "kernel established with a QP",
          "kernel destroy during a handler"]
_GOALS_BY_DEVICE = {"rxe": ["ADDR_CHANGE", "TIMEWAIT_EXIT", "kernel refused address change",
                            "kernel refused timewait exit"],
                    "siw": ["accept on iWARP"]}

_NO_DMA_DEBUG = "dma_debug=off"
_MACHINES = {
    "software": Machine(devices=("rxe", "siw")),
    "card": Machine(devices=("hermon",)),
    # Programs may register a page twice. ib_umem then maps it twice, which DMA debugging forbids.
    "verbs": Machine(devices=("hermon",), kernel_arguments=(_NO_DMA_DEBUG,))}
_VERBS_CASES = "transfers regions completions shared states routes driver"
_ROUNDS_FOR_EACH_BOOT = 2
_HANG_SECONDS = 240


def _has_user_verbs(machine: Machine) -> bool:
    return _NO_DMA_DEBUG in machine.kernel_arguments


def _counts_in(text: str, prefix: str = "") -> Counter[str]:
    counts: Counter[str] = Counter()
    for what, times in re.findall(rf"^{prefix}(.+?) ?: (\d+)$", text, re.M):
        counts[what] += int(times)
    return counts


class Round:
    """It starts on a guest as the rig boots it, and unloads the modules when it has raced."""

    def __init__(self, guest: Guest, machine: Machine, seed: int) -> None:
        self.guest, self.machine = guest, machine
        self.kernel = kernels.kernel(machine.kernel)
        self.dice = random.Random(seed)
        self.upsets = upsets.upsets(machine) | {
            "consumer": f"rmmod cm_stress; {self._load_consumer()}"}
        if machine.cards:
            self.upsets["kernel verbs"] = f"""for work in lives sends shared datagrams atomics; do
                insmod {modules.objects(self.kernel)}/kunit/bench/verbs_bench.ko \\
                    work=$work rounds=3 batch=8
                rmmod verbs_bench
            done"""

    def shuffled_upsets(self, seconds: float) -> Iterator[str]:
        """Each of them once, and then more until the time is up."""
        end = time.monotonic() + seconds
        yield from self.dice.sample(list(self.upsets), len(self.upsets))
        while time.monotonic() < end:
            yield self.dice.choice(list(self.upsets))

    def race(self, chosen: Iterable[str], longest_pause: float) -> Counter[str]:
        if "siw" in self.machine.devices:
            self._run(upsets.replace_siw(self.machine, mended_siw.module(self.kernel)))
        self._run(f"""dmesg --clear
            # A connect on siw blocks for as long as TCP repeats its SYN.
            sysctl -qe net.ipv4.tcp_syn_retries=1 net.ipv4.tcp_syn_linear_timeouts=0
            # An interface waits for its device's removal, which can take 10 s under the checkers.
            sysctl -q net.core.netdev_unregister_timeout_secs={_HANG_SECONDS // 2}
            ip link add bare up type dummy
            ip address add {upsets.ADDRESS_WITHOUT_DEVICE}/28 dev bare
            {self._load_consumer()}""")
        racer = self.guest.start(f"exec nice ucm-test races --seed {self._seed()} "
                                 + " ".join(upsets.addresses(self.machine)))
        # A case fails when its card goes, which is the point.
        verbs = self.guest.start(f"""cases=({_VERBS_CASES}); RANDOM={self._seed()}
            while :; do
                timeout --foreground -s KILL $((3 + RANDOM % 10)) nice verbs-test \\
                    {self.machine.device_name()} ${{cases[RANDOM % ${{#cases[@]}}]}} || sleep 1
            done""") if _has_user_verbs(self.machine) else None
        inspector = self.guest.start("""while :; do
                for view in list why stats; do nice cmxx $view >/dev/null; done
                echo inspected; sleep 0.3
            done""")
        counts: Counter[str] = Counter()
        for name in chosen:
            pause = self.dice.uniform(longest_pause / 4, longest_pause)
            # The trace shows where one hangs.
            self._run(f"export pause={pause:.2f}; sleep $pause; set -x # {name}\n"
                      + self.upsets[name])
            counts[f"upset {name}"] += 1
        if verbs:
            counts["verbs case"] = len(re.findall("^ok ", verbs.stop().output, re.M))
        inspected = inspector.stop().output
        if "cmxx:" in inspected:
            raise RigError(f"an inspection failed:\n{inspected[-500:]}")
        counts["inspection"] = inspected.count("inspected")
        racer.stop(signal.SIGTERM)
        kernel = _counts_in(self._run("rmmod cm_stress; dmesg --notime"), "cm_stress counts ")
        return (counts + _counts_in(racer.check())
                + Counter({f"kernel {what}": times for what, times in kernel.items()}))

    def unload(self) -> None:
        """Whatever was leaked keeps a device or a module from going."""
        if left := self._run("rdma resource show cm_id"):
            raise RigError(f"these ids are left:\n{left}")
        drivers = " ".join(DRIVERS[kind] for kind in self.machine.devices)
        self._run("\n".join([
            "ip link delete bare",
            *[subnet.kill_opensm(), "rmmod ib_ipoib"] * self.machine.cards,
            *(f"rdma link delete {self.machine.device_name(n)}; ip link delete net{n}"
              for n, kind in enumerate(self.machine.devices) if kind != "hermon"),
            f"rmmod rdma_ucm rdma_cm ib_cm iw_cm {drivers}"]))

    def _seed(self) -> int:
        return self.dice.getrandbits(31)

    def _run(self, script: str) -> str:
        return self.guest.check(f"export seed={self._seed()}; {script}", _HANG_SECONDS)

    def _load_consumer(self) -> str:
        module = modules.objects(self.kernel) / "kunit/stress/cm_stress.ko"
        return f"insmod {module} seed=$seed addresses={','.join(upsets.addresses(self.machine))}"


def unreached(machine: Machine, counts: Counter[str]) -> list[str]:
    goals = _GOALS + [goal for kind in machine.devices
                      for goal in _GOALS_BY_DEVICE.get(kind, [])]
    goals += ["verbs case"] * _has_user_verbs(machine)
    return [goal for goal in goals if not counts[goal]]


class _Run:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.end: float = time.monotonic() + 60 * options.minutes
        self.seeds = itertools.count(options.seed)
        self.counts: dict[str, Counter[str]] = {name: Counter() for name in options.on}
        self.tally = Tally()

    def machine(self, name: str) -> Machine:
        return replace(_MACHINES[name], kernel=self.options.kernel, cpus=self.options.cpus,
                       memory_mib=3072, parallel=self.options.parallel, q35=True)

    def has_time(self) -> bool:
        return time.monotonic() < self.end

    def play_one_boot(self, name: str) -> None:
        machine, seed = self.machine(name), next(self.seeds)
        try:
            with boot(machine) as guest:
                self.play_round(guest, name, seed)
                for _ in range(_ROUNDS_FOR_EACH_BOOT - 1):
                    if self.has_time():
                        seed = next(self.seeds)
                        guest.check(setup_script(machine), _HANG_SECONDS)
                        self.play_round(guest, name, seed)
        except RigError as error:
            print(f"{error}\nFAILED: make stress ARGS='--on {name} --seed {seed} --minutes 0'",
                  flush=True)
            self.tally += Tally(failed=1)

    def play_round(self, guest: Guest, name: str, seed: int) -> None:
        started = time.monotonic()
        current = Round(guest, self.machine(name), seed)
        counts = current.race(current.shuffled_upsets(self.options.round_seconds), longest_pause=4)
        self.counts[name] += counts
        current.unload()
        if self.options.kernel == kernels.CHECKED:
            leaks.check(guest)
        self.tally += Tally(passed=1)
        print(f"{name}, seed {seed}: {sum(counts[command] for command in COMMANDS)} commands "
              f"worked, {counts['ESTABLISHED'] + counts['kernel heard established']} ends were "
              f"established, {time.monotonic() - started:.0f} s", flush=True)

    def judge_reach(self) -> None:
        _print_table(self.counts)
        for name, counts in self.counts.items():
            if missing := unreached(self.machine(name), counts):
                print(f"FAILED: the {name} rounds never reached: {', '.join(missing)}")
            self.tally += Tally(failed=1) if missing else Tally(passed=1)


def _print_table(columns: dict[str, Counter[str]]) -> None:
    def print_row(title: str, cells: Sequence[object]) -> None:
        print(f"{title:36}" + "".join(f"{cell:>10}" for cell in cells))

    print_row("", list(columns))
    for what in dict.fromkeys([*COMMANDS, *sorted(set().union(*columns.values()))]):
        print_row(what, [counts[what] for counts in columns.values()])


def main() -> int:
    parser = argparse.ArgumentParser(prog="make stress ARGS=", description=__doc__)
    parser.add_argument("--minutes", type=float, default=60,
                        help="start no round after this, once each kind has had one")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6),
                        help="of the first round; it fixes the choices, but not their timing")
    parser.add_argument("--on", nargs="+", choices=_MACHINES, default=list(_MACHINES),
                        help="rxe and siw, hermon.ko, or that with verbs-test too")
    parser.add_argument("--round-seconds", type=float, default=90)
    parser.add_argument("--kernel", choices=(kernels.CHECKED, kernels.UML), default=kernels.CHECKED)
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--parallel", action="store_true", help="a host thread for each CPU")
    options = parser.parse_args()
    modules.build_tools()
    modules.build(kernels.kernel(options.kernel))
    mended_siw.module(kernels.kernel(options.kernel))
    run = _Run(options)
    for boots, name in enumerate(itertools.cycle(options.on)):
        if boots >= len(options.on) and not run.has_time():
            break
        run.play_one_boot(name)
    run.judge_reach()
    print(run.tally)
    return run.tally.exit_status


if __name__ == "__main__":
    run_main(main)
