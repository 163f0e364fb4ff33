# SPDX-License-Identifier: GPL-2.0
"""Builds the project, and lays out the module tree that a guest sees."""

import hashlib
import os
import shutil
import time
from functools import cache
from pathlib import Path

from . import packages
from .host import (BUILD, CACHE, CPUS, CXX, PROJECT, SOURCE, Command, RigError, locked, made_once,
                   say, step)
from .kernels import COVERAGE, DEBIAN, Kernel

STACKS = ("ours", "linux")
MODULES = {"ib_cm": "mad", "iw_cm": "cma/iwarp", "rdma_cm": "cma", "rdma_ucm": "cma/user"}
DRIVER = Path("hw/hermon.ko")

# To find which module is at fault, name some; Linux's stand in for the others.
REPLACED = tuple(os.environ.get("CMXX_MODULES", "").split() or MODULES)

# For make: no driver, and no benchmark.
MANAGER_ONLY = ("CONFIG_PCI_MSI=", "CMXX_BENCH=")

_SECONDS_TO_KEEP_A_TREE = 6 * 3600


def make_command(kernel: Kernel, *arguments: str) -> Command:
    test_modules = [*["CMXX_KUNIT=m"] * (kernel.name not in DEBIAN),
                    *["CMXX_BENCH=m"] * (not kernel.is_uml)]
    counting = ["CMXX_COVERAGE=y", f"objects={objects(kernel)}", *MANAGER_ONLY]
    return kernel.build_command([
        "make", "--no-print-directory", f"-j{CPUS}", "-C", PROJECT, f"KDIR={kernel.headers}",
        f"CMXX_IMAGE={kernel.root}", f"CMXX_SOURCE={SOURCE}", f"CMXX_BUILD={BUILD}",
        *test_modules * ("modules" in arguments), *counting * (kernel.name == COVERAGE),
        *arguments])


def objects(kernel: Kernel) -> Path:
    return BUILD / (kernel.name if kernel.is_uml or kernel.name == COVERAGE else kernel.release)


@cache
def build(kernel: Kernel) -> Path:
    """Brings the modules up to date, and returns the directory that they are built in."""
    output = step(f"Building the modules for {kernel.name}", make_command(kernel, "modules"))
    if "warning:" in output.lower():
        say(output)
    return objects(kernel)


@cache
def build_tools(target: str = "tools") -> Path:
    """Brings the programs up to date, and returns their directory, which is on a guest's PATH."""
    packages.install(*packages.BUILD_TOOLS)
    with locked(BUILD / "bin"):
        step("Building the tools", ["make", f"-j{CPUS}", "-C", PROJECT, target,
                                    f"CXX=CCACHE_DIR={CACHE}/ccache ccache {CXX}"])
    return BUILD / "bin"


@cache
def tree(kernel: Kernel, stack: str, with_driver: bool = False) -> Path:
    """The directory that a guest sees as /lib/modules/<release>."""
    stock = kernel.stock / "lib/modules" / kernel.release
    wanted = [Path(MODULES[name], f"{name}.ko") for name in REPLACED if stack == "ours"]
    paths = [build(kernel) / path for path in wanted + [DRIVER] * with_driver]
    if not paths:
        return stock
    if missing := [str(path) for path in paths if not path.exists()]:
        raise RigError(f"the build did not produce {', '.join(missing)}")
    contents = {path.name: path.read_bytes() for path in paths}

    def fill(root: Path) -> None:
        modules = root / "lib/modules" / kernel.release
        (modules / "updates").mkdir(parents=True)
        for name, content in contents.items():
            (modules / "updates" / name).write_bytes(content)
        for name in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
            (modules / name).symlink_to(stock / name)
        step(f"Indexing the modules for {kernel.name}", ["depmod", "-b", root, kernel.release])

    # Named by content, so that a rebuild never changes the files under a running guest.
    digest = hashlib.sha256(b"".join([bytes(stock), *contents.values()])).hexdigest()[:12]
    root = made_once(BUILD / "trees" / digest, fill)
    root.touch()
    _drop_unused_trees()
    return root / "lib/modules" / kernel.release


def _drop_unused_trees() -> None:
    for root in (BUILD / "trees").glob("*/"):
        if time.time() - root.stat().st_mtime > _SECONDS_TO_KEEP_A_TREE:
            shutil.rmtree(root, ignore_errors=True)
