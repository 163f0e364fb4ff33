# SPDX-License-Identifier: GPL-2.0
"""Includes point one way, and only the C glue knows Linux's headers and versions."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_GLUE = "include/kernel/glue"
_PORTABLE = {"include/base"}
_PROTOCOL = _PORTABLE | {"mad/wire", "mad/proto"}
_KERNEL = _PORTABLE | {"include/kernel", "generated"}
_MODULE = _KERNEL | _PROTOCOL | {"include/abi", "include/cm"}

# What each layer may include, besides its own files.
LAYERS: dict[str, set[str]] = {
    "include/base": set(),
    "include/abi": _PORTABLE,
    "include/kernel": _KERNEL,
    _GLUE: _KERNEL | {"include/cm"},  # the bindings cover what modules offer each other in C
    "include/cm": _MODULE,
    "mad/wire": _PORTABLE,
    "mad/proto": _PROTOCOL,
    "mad": _MODULE,
    "cma/iwarp": _MODULE,
    "cma": _MODULE | {"mad", "cma/iwarp"},
    "cma/user": _MODULE | {"mad", "cma/iwarp", "cma"},
    "hw/prm": _PORTABLE,
    "hw/core": _KERNEL | {"hw/prm"},
    "hw/verbs": _KERNEL | {"hw/prm", "hw/core"},
    "hw": _KERNEL | {"hw/prm", "hw/core", "hw/verbs"},
}
LAYERS["kunit"] = {*LAYERS, "generated"}
LAYERS["tools/fuzz/kernel"] = LAYERS["kunit"] | {"tools/fuzz", "tools/tests/ucm"}

_INCLUDE = re.compile(r'\s*#\s*include\s*[<"](.+?)[>"]')
_LINUX_HEADER = re.compile(r"(asm|kunit|linux|net|rdma|trace|uapi)/.*\.h$")
_KERNEL_VERSION = re.compile(r"\b(LINUX_VERSION_CODE|KERNEL_VERSION)\b")


def layer_of(path: Path) -> str | None:
    """None for a file that is no part of the kernel side."""
    return next((str(parent) for parent in path.parents if str(parent) in LAYERS), None)


def violations(root: Path, files: Iterable[Path]) -> Iterator[str]:
    """`files` are C and C++ sources, relative to `root`."""
    for path in files:
        if layer := layer_of(path):
            for number, line in enumerate((root / path).read_text().splitlines(), 1):
                if fault := _fault(root, path, layer, line):
                    yield f"{path}:{number}: {fault}"


def _fault(root: Path, path: Path, layer: str, line: str) -> str | None:
    is_glue = path.suffix in (".c", ".h") and "generated" in LAYERS[layer]
    if _KERNEL_VERSION.search(line) and not is_glue:
        return "differences between kernel versions belong in the C glue"
    if not (include := _INCLUDE.match(line)):
        return None
    name = include[1]
    candidates = [Path(os.path.normpath(base / name))
                  for base in (path.parent, Path("include"), Path())]
    if target := next((file for file in candidates if (root / file).is_file()), None):
        used = layer_of(target) or str(target.parent)
    elif _LINUX_HEADER.match(name):
        used = _GLUE
    elif "." in name:
        used = "generated"
    else:
        return None  # the standard library
    if used == _GLUE:
        return None if is_glue else f"only the C glue includes Linux's headers, such as {name}"
    return None if used in {layer, *LAYERS[layer]} else f"{layer} must not include {name} ({used})"
