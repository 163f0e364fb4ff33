# SPDX-License-Identifier: GPL-2.0
"""clang-tidy, run only on files that have changed since it last accepted them."""

import hashlib
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

from . import kernels, layering, modules
from .host import BUILD, CACHE, CPUS, CXX_STANDARD, SOURCE, output_of

# By content, so that every checkout shares it.
_ACCEPTED = CACHE / "tidy"


def complaints(files: Sequence[Path]) -> str:
    _ACCEPTED.mkdir(parents=True, exist_ok=True)
    flags = [_flags(path) for path in files]
    with ThreadPoolExecutor(CPUS) as pool:
        return "".join(pool.map(_check, files, flags))


def _flags(path: Path) -> list[str]:
    layer = layering.layer_of(path)
    if not layer:
        programs = ["hermon-sim", "cmxx"] if path.parts[1] == "fuzz" else [path.parts[1]]
        return [CXX_STANDARD, *(f"-I{path.parts[0]}/{program}" for program in programs), "-Itools",
                "-Iinclude", "-I.", "-isystem", "/usr/include/libnl3"]
    objects = modules.build(kernels.kernel(kernels.UML if layer == "kunit" else "6.12"))
    return ["-std=gnu++20", "-ffreestanding", "-fno-exceptions", "-fno-rtti", "-Iinclude", "-I.",
            "-isystem", str(objects / "generated"), "-isystem", str(objects)]


@cache
def _version() -> str:
    return output_of(["clang-tidy-19", "--version"], SOURCE).splitlines()[0]


def _check(path: Path, flags: list[str]) -> str:
    included = output_of(["g++", "-M", *flags, path], SOURCE).replace("\\\n", "").split()[1:]
    settings = [SOURCE / directory / ".clang-tidy" for directory in path.parents]
    digest = hashlib.sha256(repr([_version(), *flags]).replace(str(BUILD), "").encode())
    for file in [*(SOURCE / name for name in included), *filter(Path.exists, settings)]:
        digest.update(file.read_bytes())
    stamp = _ACCEPTED / digest.hexdigest()
    if not stamp.exists():
        done = subprocess.run(["clang-tidy-19", "--quiet", path, "--", *flags], cwd=SOURCE,
                              text=True, capture_output=True)
        if done.returncode:
            return done.stdout or done.stderr
        stamp.touch()
    return ""
