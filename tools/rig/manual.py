# SPDX-License-Identifier: GPL-2.0
"""Builds Documentation/ as HTML. Any warning is a failure."""

import sys
from pathlib import Path

from . import packages
from .host import BUILD, SOURCE, run_main, step


def build() -> Path:
    """Returns the first page."""
    packages.install(*packages.MANUAL_TOOLS)
    # Sphinx warns only of the pages that it reads, so it reads all afresh.
    step("Building the manual",
         [sys.executable, "-m", "sphinx", "-q", "-E", "-W", "--keep-going",
          "-d", BUILD / "doctrees", SOURCE / "Documentation", BUILD / "html"])
    return BUILD / "html/index.html"


def main() -> int:
    print(build())
    return 0


if __name__ == "__main__":
    run_main(main)
