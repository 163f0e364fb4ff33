# SPDX-License-Identifier: GPL-2.0
"""Measures which lines of cma/ and mad/ the tests run, with the checked kernel's gcov."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from . import check, gcov, kernels, kunit
from .host import BUILD, SOURCE, run_main
from .tally import Tally

FOLDERS = ("cma", "mad")
LEAST_PERCENT = 90
UNCOVERED = BUILD / "uncovered.txt"

# What KUnit cannot reach: a program's commands, and the administrator's files.
_GUEST_TESTS = ("test_admin.py", "test_user_commands.py", "-k",
                "test_admin and rxe or test_scenario or test_walks")


def _run_tests() -> Tally:
    gcov.forget_counts()
    return (kunit.run(FOLDERS, kernel=kernels.COVERAGE)
            + check.STAGES["guest-test"](["--kernel", kernels.COVERAGE, *_GUEST_TESTS]))


def _print_row(name: str, files: Iterable[gcov.Lines]) -> float:
    """Returns the percentage that it prints."""
    ran = [has_run for lines in files for has_run in lines.values()]
    percent = 100 * sum(ran) / max(len(ran), 1)
    print(f"{name:40}{sum(ran):6} of {len(ran):5} {percent:6.1f}%")
    return percent


def _uncovered(path: Path, lines: gcov.Lines) -> str:
    text = (SOURCE / path).read_text().splitlines()
    return "".join(f"{path}:{number}: {text[number - 1].strip()}\n"
                   for number, has_run in sorted(lines.items()) if not has_run)


def _report() -> Tally:
    files = {path: lines for path, lines in sorted(gcov.lines_run().items())
             if path.parts[0] in FOLDERS and lines}
    for path, lines in files.items():
        _print_row(str(path), [lines])
    UNCOVERED.write_text("".join(_uncovered(path, lines) for path, lines in files.items()))
    print(f"The lines that never ran are in {UNCOVERED}")

    tally = Tally()
    for folder in FOLDERS:
        percent = _print_row(f"all of {folder}/",
                             (lines for path, lines in files.items() if path.parts[0] == folder))
        sources = {path.relative_to(SOURCE) for path in (SOURCE / folder).rglob("*.cpp")}
        faults = [f"{path} was not measured" for path in sorted(sources - files.keys())]
        faults += [f"{folder}/ is below {LEAST_PERCENT}%"] * (percent < LEAST_PERCENT)
        for fault in faults:
            print(fault)
        tally += Tally(failed=1) if faults else Tally(passed=1)
    return tally


def main() -> int:
    parser = argparse.ArgumentParser(prog="make coverage ARGS=", description=__doc__)
    parser.add_argument("--report-only", action="store_true",
                        help=f"run nothing; count later `--kernel {kernels.COVERAGE}` runs too")
    tally = (Tally() if parser.parse_args().report_only else _run_tests()) + _report()
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    run_main(main)
