# SPDX-License-Identifier: GPL-2.0
"""Fuzzes the parsers on the host, with libFuzzer, AddressSanitizer and UBSan."""

import argparse
import random
import re
import shutil
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from . import kernels, modules, packages
from .host import BUILD, CACHE, CPUS, CXX, ENVIRONMENT, PROJECT, RigError, locked, output_of
from .host import run_main, step
from .tally import Tally

FUZZERS = ("mad", "commands", "portmap", "descriptors", "card")

_LONGEST_INPUT = 16384
_SECONDS_FOR_ONE_INPUT = 120


@dataclass(frozen=True)
class Outcome:
    executions: int
    edges_of_seeds: int
    edges: int
    failure: str  # empty if there was none

    def __str__(self) -> str:
        figures = (f"{self.executions:,} executions, {self.edges:,} edges "
                   f"({self.edges_of_seeds:,} from the seeds)")
        return f"FAILED after {figures}\n{self.failure}" if self.failure else figures


def build(names: Sequence[str], quick: bool = False) -> list[Path]:
    """A quick build is not optimised, and has no sanitizer or coverage in the model of the card."""
    packages.install(*packages.FUZZ_TOOLS)
    kind = "quick" if quick else "full"
    programs = [Path("build/fuzz", kind, "bin", name) for name in names]
    bindings = modules.build(kernels.kernel("6.12")) / "generated"
    if quick:
        modules.build_tools()
    with locked(BUILD / "fuzz" / kind):
        step("Building the fuzzers", [
            "make", f"-j{CPUS}", "-C", PROJECT, f"FUZZ_BUILD={kind}", f"FUZZ_BINDINGS={bindings}",
            f"CXX={CXX}", f"FUZZ_CXX=CCACHE_DIR={CACHE}/ccache ccache clang++-19", *programs])
    return [PROJECT / program for program in programs]


def fuzz(program: Path, folder: Path, seed: int, limit: str) -> Outcome:
    """Starts from fresh seeds. `limit` is the option of libFuzzer that ends the run."""
    corpus, log = folder / "corpus", folder / "log"
    shutil.rmtree(corpus, ignore_errors=True)
    corpus.mkdir(parents=True)
    output_of([program, f"--write-seeds={corpus}"])
    # This leads a fuzzer to the values at a check's edge. The card is too slow for so many inputs.
    by_values = f"-use_value_profile={int(program.name != 'card')}"
    with log.open("w") as sink:
        status = subprocess.call(
            [str(program), limit, f"-seed={seed}", f"-max_len={_LONGEST_INPUT}", "-reload=0",
             f"-timeout={_SECONDS_FOR_ONE_INPUT}", "-print_final_stats=1", by_values,
             f"-artifact_prefix={folder}/", str(corpus)],
            stdin=subprocess.DEVNULL, stdout=sink, stderr=sink,
            env={**ENVIRONMENT, "UBSAN_OPTIONS": "print_stacktrace=1"})
    text = log.read_text(errors="replace")

    def last(pattern: str) -> int:
        return int([0, *re.findall(pattern, text)][-1])

    return Outcome(last(r"number_of_executed_units: (\d+)"), last(r"INITED cov: (\d+)"),
                   last(r" cov: (\d+)"), _explain(program, log, text) if status else "")


def _explain(program: Path, log: Path, text: str) -> str:
    causes = re.findall(r".*(?:not so:|runtime error:|Assertion |what\(\):|SUMMARY:).*", text)
    replays = [f"replay it with: {program} {kept}"
               for kept in re.findall(r"Test unit written to (\S+)", text)[-1:]]
    return "\n".join(f"    {line}" for line in [*causes, f"the log is {log}", *replays])


def main() -> int:
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FUZZER",
                        help=f"of {', '.join(FUZZERS)}; all by default")
    parser.add_argument("--seconds", type=int, default=600, help="for each (default: 600)")
    parser.add_argument("--jobs", type=int, default=CPUS, help="how many run at once")
    parser.add_argument("--seed", type=int, default=random.randrange(1, 1 << 31))
    options = parser.parse_args()
    if unknown := set(options.names) - set(FUZZERS):
        parser.error(f"no fuzzer {', '.join(unknown)}; there are {', '.join(FUZZERS)}")
    # To libFuzzer, zero means no limit, and a seed of its own choice.
    if min(options.seconds, options.jobs, options.seed) < 1:
        parser.error("--seconds, --jobs and --seed must be at least 1")

    def run(program: Path) -> Tally:
        try:
            outcome = fuzz(program, BUILD / "fuzz/runs" / program.name, options.seed,
                           f"-max_total_time={options.seconds}")
        except RigError as error:
            outcome = Outcome(0, 0, 0, str(error))
        print(f"{program.name}: {outcome}", flush=True)
        return Tally(failed=1) if outcome.failure else Tally(passed=1)

    programs = build(list(dict.fromkeys(options.names)) or FUZZERS)
    print(f"{options.seconds} s each, with --seed {options.seed}", flush=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        tally = sum(pool.map(run, programs), Tally())
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    run_main(main)
