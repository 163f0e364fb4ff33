# SPDX-License-Identifier: GPL-2.0
"""Where a counted row's instructions go, by module and by function, from bench_profile.cpp."""

import mmap
import struct
import subprocess
import tempfile
from bisect import bisect_right
from collections import Counter
from dataclasses import replace
from pathlib import Path

from . import modules
from .bench_measure import Figure, Lives, Measure
from .guest import Guest
from .host import BUILD, RigError
from .machine import Machine

_RECORD = struct.Struct("3Q")  # the header, and each block after it
_CAPACITY = 8_000_000
_USER = (0, "user space", "user space")

# cmxx bench reads /proc/uptime just before and just after the lives that it times.
_AROUND_TIMED_LIVES = "uptime_proc_show"


def plugin() -> Path:
    return modules.build_tools("build/bin/bench_profile.so") / "bench_profile.so"


def _symbols(guest: Guest) -> list[tuple[int, str, str]]:
    """Address, module and function, in order."""
    guest.check("grep -i ' [tw] ' /proc/kallsyms >symbols; cp symbols share/")
    lines = (line.split() for line in (guest.share / "symbols").read_text().splitlines())
    return sorted([_USER, *((int(address, 16), "".join(module).strip("[]") or "kernel", name)
                            for address, _, name, *module in lines)])


class Profiler:
    """Serves one guest."""

    def __init__(self) -> None:
        self._file = tempfile.NamedTemporaryFile(dir=BUILD, prefix="profile-")
        self._file.truncate(_RECORD.size * (1 + _CAPACITY))
        self._shared = mmap.mmap(self._file.fileno(), 0)

    def attach(self, machine: Machine) -> Machine:
        return replace(machine, qemu_arguments=(
            *machine.qemu_arguments, "-plugin", f"{plugin()},counts={self._file.name}"))

    def profile(self, measure: Measure, guest: Guest) -> tuple[Figure, str]:
        """Covers the timed lives if the row has them, and otherwise the row with its set-up."""
        times_lives = isinstance(measure, Lives)
        symbols = _symbols(guest)
        switch = next(address for address, _, name in symbols if name == _AROUND_TIMED_LIVES)
        before = self._by_address()
        self._control(counting=not times_lives, switch=switch if times_lives else 1)
        try:
            figure = measure(guest)
        finally:
            self._control(counting=False, switch=1)

        starts = [address for address, _, _ in symbols]
        functions: Counter[tuple[str, str]] = Counter()
        for address, instructions in (self._by_address() - before).items():
            functions[symbols[bisect_right(starts, address) - 1][1:]] += instructions
        return figure, _describe(functions, figure.details["completed"] if times_lives else 1)

    def _control(self, counting: bool, switch: int) -> None:
        struct.pack_into("2Q", self._shared, 8, counting, switch)

    def _by_address(self) -> Counter[int]:
        blocks = _RECORD.unpack_from(self._shared)[0]
        if blocks == _CAPACITY:
            raise RigError("the profile is full: choose fewer rows")
        counts: Counter[int] = Counter()
        for address, _, run in _RECORD.iter_unpack(
                self._shared[_RECORD.size:_RECORD.size * (1 + blocks)]):
            if run:
                counts[address] += run
        return counts


def _describe(functions: Counter[tuple[str, str]], lives: int) -> str:
    total = functions.total()
    modules: Counter[str] = Counter()
    for (module, _), instructions in functions.items():
        modules[module] += instructions

    def line(instructions: int, name: str) -> str:
        return f"{instructions / lives:14,.0f} {instructions / total:6.1%}  {name}"

    text = "\n".join([
        line(total, "instructions a life" if lives > 1 else "instructions, set-up included"), "",
        *(line(count, module) for module, count in modules.most_common() if count >= lives), "",
        *(line(count, f"{module:12}{name}") for (module, name), count in functions.most_common()
          if count >= lives)])
    return subprocess.run(["c++filt", "--no-params"], input=text + "\n", text=True, check=True,
                          capture_output=True).stdout
