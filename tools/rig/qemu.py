# SPDX-License-Identifier: GPL-2.0
"""Which QEMU to run."""

import shlex
from functools import cache
from pathlib import Path

from . import packages, roots
from .host import CACHE, made_once

PROGRAM = "qemu-system-x86_64"

# QEMU 7.2's cmpxchg16b can leave a pointer in the flags. Between two close interrupts, as in a
# storm, the guest then crashes. Counted guests keep it, so that they count what a real CPU runs.
STEADY_CPU = "max,-cx16"


@cache
def for_cards() -> str:
    """Always Debian 12's: the PCI proxy of Debian 13's crashes without KVM."""
    if packages.HOST_RELEASE == "bookworm":
        packages.install(*packages.GUEST_TOOLS)
        return PROGRAM
    usr = roots.root("bookworm", "qemu-system-x86").path / "usr"
    libraries = usr / "lib/x86_64-linux-gnu"

    # It runs outside its root, since the guest must see the host's files.
    def write_launcher(directory: Path) -> None:
        command = ["env", f"QEMU_MODULE_DIR={libraries}/qemu", libraries / "ld-linux-x86-64.so.2",
                   "--library-path", libraries, usr / "bin" / PROGRAM,
                   "-L", usr / "share/qemu", "-L", usr / "share/seabios"]
        (directory / PROGRAM).write_text(f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n')
        (directory / PROGRAM).chmod(0o755)

    return str(made_once(CACHE / "qemu-for-cards", write_launcher) / PROGRAM)
