# SPDX-License-Identifier: GPL-2.0
"""Runs stages of the test suite, and ends with one tally."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from . import kunit, lint, packages, slots
from .host import PROJECT, RigError, run_main
from .tally import Tally


def _guest_tests(arguments: Sequence[str]) -> Tally:
    packages.install(*packages.TEST_TOOLS)
    with tempfile.TemporaryDirectory() as directory:
        report = Path(directory, "report.xml")
        status = subprocess.call([sys.executable, "-m", "pytest", f"--junitxml={report}",
                                  f"--numprocesses={min(slots.SLOTS, 8)}", "--dist=loadgroup",
                                  *arguments], cwd=PROJECT / "tools/tests")
        if not report.exists():
            raise RigError(f"pytest exited with {status} and no report")
        cases = [{part.tag for part in case} for case in ElementTree.parse(report).iter("testcase")]
    failed = sum(bool(parts & {"failure", "error"}) for parts in cases)
    skipped = sum("skipped" in parts for parts in cases)
    return Tally(len(cases) - failed - skipped, failed or int(status != 0), skipped)


STAGES: dict[str, Callable[[Sequence[str]], Tally]] = {
    "lint": lint.run, "kunit": kunit.run, "guest-test": _guest_tests}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=["all", *STAGES])
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the stage")
    options = parser.parse_args()
    total = Tally()
    for name in STAGES if options.stage == "all" else [options.stage]:
        print(f"== {name}", flush=True)
        started = time.monotonic()
        try:
            tally = STAGES[name](options.arguments)
        except RigError as error:
            print(error)
            tally = Tally(failed=1)
        print(f"== {name} took {time.monotonic() - started:.0f} s ({tally})", flush=True)
        total += tally
    print(total)
    return total.exit_status


if __name__ == "__main__":
    run_main(main)
