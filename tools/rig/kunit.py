# SPDX-License-Identifier: GPL-2.0
"""Runs the KUnit suites with KASAN and lockdep: under User-Mode Linux, or on two CPUs in QEMU."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from . import kernels, mended_siw, modules
from .guest import Guest, KernelWarning
from .host import RigError, run_main
from .machine import Machine, boot
from .tally import Tally

_LOAD = """modprobe -a kunit ib_core ib_uverbs rdma_rxe siw rdma_ucm
    modprobe dummy numdummies=0
    ip link set lo up"""
_UNLOAD = "rmmod rdma_ucm rdma_cm iw_cm ib_cm"
_SUITE_TIMEOUT = 600


def read_ktap(ktap: str) -> tuple[Tally, str]:
    """Counts with Linux's own parser, and returns its report too. No results is a failure."""
    parser = kernels.kernel(kernels.UML).headers / "tools/testing/kunit/kunit.py"
    parsed = subprocess.run([sys.executable, parser, "parse"], input=ktap, text=True,
                            capture_output=True)
    summary = parsed.stdout.rpartition("Testing complete.")[2].partition("\n")[0]
    counts = {kind: int(count) for kind, count in re.findall(r"(\w+): (\d+)", summary)}
    failed = sum(counts.get(kind, 0) for kind in ("failed", "crashed", "errors"))
    return (Tally(counts.get("passed", 0), failed or int(parsed.returncode != 0),
                  counts.get("skipped", 0)), parsed.stdout)


def run_module(guest: Guest, module: Path) -> Tally:
    """Loading a module runs its suites."""
    warnings, started = Tally(), time.monotonic()
    try:
        guest.check(f"dmesg --clear; insmod {module}; rmmod {module}", _SUITE_TIMEOUT)
    except KernelWarning as warning:
        print(warning)
        warnings = Tally(failed=1)
    ktap = guest.check("dmesg --notime")
    tally, report = read_ktap(ktap)
    if tally.failed:
        print(report)
    for skip in re.findall(r"ok \d+ (.* # SKIP.*)", ktap):
        print(f"  {skip}")
    print(f"{module.stem}: {tally + warnings} in {time.monotonic() - started:.0f} s", flush=True)
    return tally + warnings


def _suite_modules(kernel: str, names: Sequence[str]) -> list[Path]:
    objects = modules.build(kernels.kernel(kernel))
    built = [(objects / line).with_suffix(".ko")
             for line in (objects / "modules.order").read_text().split()]
    chosen = [module for module in built if module.parent == objects / "kunit"
              and (not names or any(name in module.stem for name in names))]
    if not chosen:
        raise RigError(f"no KUnit module to run in {objects / 'kunit'}")
    return chosen


def uml_starts() -> bool:
    bare = Machine(kernel=kernels.UML, stack="linux", devices=())
    bare.prepare()
    try:
        with boot(bare):
            return True
    except RigError as error:
        print(f"User-Mode Linux does not start on this host: {str(error).splitlines()[0]}")
        return False


def _load_script(kernel: str) -> str:
    """With preemption and two CPUs, the faults of Linux's own siw upset lockdep and KASAN."""
    if kernel == kernels.UML:
        return _LOAD
    return f"{_LOAD}\nrmmod siw; insmod {mended_siw.module(kernels.kernel(kernels.CHECKED))}"


def _machine(kernel: str, in_qemu: bool) -> Machine:
    if kernel != kernels.UML:
        return Machine(kernel, devices=(), kernel_arguments=("kunit.enable=1", "kasan_multi_shot"))
    machine = Machine(kernel, devices=(), memory_mib=1024)
    if in_qemu or not uml_starts():
        print("Running the suites in QEMU, on the same User-Mode Linux kernel", flush=True)
        return replace(machine, uml_in_qemu=True)
    return machine


def run(names: Sequence[str] = (), in_qemu: bool = False, kernel: str = kernels.UML) -> Tally:
    suites, load = _suite_modules(kernel, names), _load_script(kernel)
    tally = Tally()
    try:
        with boot(_machine(kernel, in_qemu)) as guest:
            guest.check(load, _SUITE_TIMEOUT)
            for module in suites:
                tally += run_module(guest, module)
            guest.keep_files = tally.failed > 0
            guest.check(_UNLOAD)
    except RigError as error:
        print(error)
        return tally + Tally(failed=1)
    print("The modules unloaded cleanly")
    return tally + Tally(passed=1)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make kunit ARGS=", description=__doc__)
    parser.add_argument("--kernel", default=kernels.UML,
                        choices=[name for name in kernels.NAMES if name not in kernels.DEBIAN])
    parser.add_argument("--qemu", action="store_true", help="as where UML cannot start")
    parser.add_argument("names", nargs="*", help="only the modules whose name has one of these")
    options = parser.parse_args()
    tally = run(options.names, options.qemu, options.kernel)
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    run_main(main)
