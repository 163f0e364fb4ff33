# SPDX-License-Identifier: GPL-2.0
"""Takes gcov's counts out of guests, and says which source lines they show to have run."""

import json
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

from . import kernels, modules
from .guest import Guest
from .host import BUILD, SOURCE, output_of

_COUNTS = BUILD / "counts"  # a folder for each boot

Lines = dict[int, bool]  # whether each line that has code has run


def _objects() -> Path:
    return modules.objects(kernels.kernel(kernels.COVERAGE))


def forget_counts() -> None:
    shutil.rmtree(_COUNTS, ignore_errors=True)


def save_counts(guest: Guest) -> None:
    """The kernel keeps the counts of modules that have been unloaded too."""
    guest.check(f"""mountpoint -q /sys/kernel/debug || mount -t debugfs debug /sys/kernel/debug
        cd /sys/kernel/debug/gcov{_objects()}
        cp -r --sparse=never . /run/share/counts""")
    _COUNTS.mkdir(exist_ok=True)
    (guest.share / "counts").rename(tempfile.mkdtemp(dir=_COUNTS))


def lines_run() -> dict[Path, Lines]:
    """A line has run if any copy of it has: in any boot, object file or template instance."""
    objects = _objects()
    files: dict[Path, Lines] = defaultdict(dict)
    for boot in _COUNTS.iterdir():
        counts = list(boot.rglob("*.gcda"))
        for count in counts:
            notes = count.with_suffix(".gcno")
            notes.unlink(missing_ok=True)
            notes.symlink_to(objects / notes.relative_to(boot))
        for report in output_of(["gcov", "--json-format", "--stdout", *counts]).splitlines():
            for file in json.loads(report)["files"]:
                path = Path(file["file"]).resolve()  # the build directory links to the sources
                if path.is_relative_to(SOURCE):
                    lines = files[path.relative_to(SOURCE)]
                    for line in file["lines"]:
                        number = line["line_number"]
                        lines[number] = lines.get(number, False) or line["count"] > 0
    return files
