# SPDX-License-Identifier: GPL-2.0
"""Draws the two-guest rows of the last `make bench` for the manual."""

import json
import subprocess

from . import packages
from .bench import OUTPUT
from .bench_table import LINEUPS
from .host import PROJECT, RigError, run_main

_SCRIPT = """
set terminal svg size 720,340 font "sans,12" background "white"
set title "Two emulated guests on rxe: seconds to connect and disconnect (lower is better)"
set style data histograms
set style fill solid
set logscale y
set yrange [0.1:100]
set grid ytics
set key below
plot $rows using 2:xtic(1) title "Linux", '' using 3 title "cmxx", \\
    '' using 4 title "cmxx client only", '' using 5 title "cmxx server only"
"""


def main() -> int:
    path = OUTPUT / "results.json"
    rows = [row for row in (json.loads(path.read_text()) if path.exists() else [])
            if set(row["figures"]) == set(LINEUPS)]
    if not rows:
        raise RigError("there is nothing to draw: run `make bench ROWS=storms` first")
    packages.install("gnuplot-nox")
    data = "".join(" ".join([row["row"], *(str(row["figures"][name]["value"]) for name in LINEUPS)])
                   + "\n" for row in rows)
    drawing = subprocess.check_output(["gnuplot"], text=True,
                                      input=f"$rows << END\n{data}END\n{_SCRIPT}")
    (PROJECT / "Documentation" / "storms.svg").write_text(
        drawing.replace("\n", "\n<!-- SPDX-License-Identifier: GPL-2.0 -->\n", 1))
    return 0


if __name__ == "__main__":
    run_main(main)
