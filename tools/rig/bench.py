# SPDX-License-Identifier: GPL-2.0
"""Runs the same work on our modules and on Linux's, and prints both figures beside the target.

`make bench` takes each option as a variable: make bench ROWS=core,loss STACKS=ours PROFILE=1
"""

import argparse
import json
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool

from . import bench_driver, bench_measure, bench_profile, bench_rows, kernels, modules
from .bench_rows import Row, Setting
from .bench_table import LINEUPS, MIXED, Results
from .guest import Guest, GuestDied, KernelWarning
from .host import BUILD, RigError, run_main, say
from .machine import Machine, boot, boot_pair

OUTPUT = BUILD / "bench"
_PROFILE_LINES_SHOWN = 50


@dataclass(frozen=True)
class Visit:
    """One boot, and the rows that share it."""

    setting: Setting
    lineup: str
    rows: list[Row]

    def machines(self) -> list[Machine]:
        stacks = LINEUPS[self.lineup][:2 if self.setting.two_guests else 1]
        return [bench_driver.with_stack(self.setting.machine, stack) for stack in stacks]


def _plan(rows: list[Row], lineups: Sequence[str]) -> list[Visit]:
    return [Visit(setting, lineup, [row for row in rows if row.setting == setting])
            for setting in dict.fromkeys(row.setting for row in rows)
            for lineup in lineups if setting.two_guests or lineup not in MIXED
            if lineup in (setting.lineups or lineups)]


@contextmanager
def _guests(machines: list[Machine]) -> Iterator[Sequence[Guest]]:
    if len(machines) == 2:
        with boot_pair(*machines) as pair:
            yield pair
    else:
        with boot(machines[0]) as guest:
            yield [guest]


def _profiled(profiler: bench_profile.Profiler, row: Row, lineup: str,
              guest: Guest) -> bench_measure.Figure:
    figure, profile = profiler.profile(row.measure, guest)
    path = OUTPUT / f"{row.name}.{lineup}.profile"
    path.write_text(profile)
    say("\n".join([f"{path}:", *profile.splitlines()[:_PROFILE_LINES_SHOWN]]))
    return figure


def _run_visit(visit: Visit, results: Results, profile: bool) -> None:
    machines = visit.machines()
    profiler = bench_profile.Profiler() if profile else None
    with _guests([profiler.attach(machines[0])] if profiler else machines) as guests:
        for guest in guests:
            bench_measure.warm_up(guest)
        for row in visit.rows:
            key, started = (row.name, visit.lineup), time.monotonic()
            if row.too_slow_on_linux and visit.lineup == "linux":
                results.skipped[key] = "it takes quadratic time there"
                continue
            try:
                figure = (_profiled(profiler, row, visit.lineup, guests[0]) if profiler
                          else row.measure(*guests))
                if figure.timed_out and visit.lineup == "ours":
                    raise RigError(f"{figure.timed_out} connections timed out")
            except bench_measure.Skipped as reason:
                results.skipped[key] = str(reason)
                continue
            except (KernelWarning, GuestDied):
                raise
            except RigError as error:
                say(f"{row.name} on {visit.lineup}: {error}")
                results.failures[key] = str(error)
                continue
            results.figures[key] = figure
            say(f"[{time.monotonic() - started:4.0f} s] {row.name} on {visit.lineup}: "
                f"{figure.value:,.2f} {row.unit}")


def compare(names: Sequence[str] = ("core",), lineups: Sequence[str] = tuple(LINEUPS),
            kernel: str = "6.12", profile: bool = False) -> Results:
    """Measures the rows or groups with these names. A row that fails does not stop the others."""
    results = Results(bench_rows.select(list(names), kernel))
    if profile:
        _prepare_to_profile(results.rows)
    visits = _plan(results.rows, lineups)
    modules.build_tools()
    for visit in visits:
        for machine in visit.machines():
            # Linux's stack needs the benchmark's module too.
            modules.build(kernels.kernel(machine.kernel))
            machine.prepare()

    def attempt(visit: Visit) -> None:
        try:
            _run_visit(visit, results, profile)
        except RigError as error:
            say(f"{visit.lineup}: {error}")
            for key in ((row.name, visit.lineup) for row in visit.rows):
                results.figures.pop(key, None)  # from a kernel that went wrong
                results.failures.setdefault(key, str(error))

    # A count of instructions does not depend on what else the host does. A time does.
    with ThreadPool(2) as pool:
        pool.map(attempt, [visit for visit in visits if visit.setting.machine.counted], 1)
    for visit in visits:
        if not visit.setting.machine.counted:
            attempt(visit)
    return results


def _prepare_to_profile(rows: list[Row]) -> None:
    for row in rows:
        if not row.setting.machine.counted or row.setting.machine.qemu_arguments:
            raise RigError(f"{row.name} does not run on one counted CPU, so it has no profile")
    OUTPUT.mkdir(parents=True, exist_ok=True)
    bench_profile.plugin()


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _parse_arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {row.name:16}{row.group:8}{row.work}" for row in bench_rows.ROWS)
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__,
                                     epilog=f"rows and their groups:\n{listing}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=_words, default=os.environ.get("ROWS") or "all",
                        help="rows or groups (default: all)")
    parser.add_argument("--stacks", type=_words,
                        default=os.environ.get("STACKS") or ",".join(LINEUPS),
                        help=f"some of {', '.join(LINEUPS)}; the last two are for two guests")
    parser.add_argument("--kernel", default=os.environ.get("KERNEL") or "6.12",
                        help=f"{', '.join(kernels.DEBIAN)} (default: %(default)s); "
                             "the group 'newest' is always on backports")
    parser.add_argument("--profile", action="store_true",
                        default=os.environ.get("PROFILE", "") not in ("", "0"),
                        help="count the instructions of each module and function too")
    options = parser.parse_args()
    if unknown := set(options.stacks) - set(LINEUPS):
        parser.error(f"no stack is called {', '.join(unknown)}: choose from {', '.join(LINEUPS)}")
    if options.kernel not in kernels.DEBIAN:
        parser.error(f"the kernel must be one of {', '.join(kernels.DEBIAN)}")
    return options


def main() -> int:
    options = _parse_arguments()
    results = compare(options.rows, options.stacks, options.kernel, options.profile)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    path = OUTPUT / "results.json"
    path.write_text(json.dumps(results.as_json(), indent=1) + "\n")
    print(f"\n{results.table()}\nThe details are in {path}")
    return 1 if results.failures else 0


if __name__ == "__main__":
    run_main(main)
