# SPDX-License-Identifier: GPL-2.0
"""Stops a build whose exports lack or alter one of the modules that it replaces.

The kernel's prebuilt consumers would refuse to load, and nothing else would say why.
Its arguments are two Module.symvers files: the kernel's, and the build's.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

MODULES = ("ib_cm", "iw_cm", "rdma_cm", "rdma_ucm")
PRIVATE_PREFIX = "cmxx_"

Exports = dict[tuple[str, str], str]  # the version of each module and symbol


def exports(symvers: Path) -> Exports:
    rows = (line.split("\t") for line in symvers.read_text().splitlines())
    return {(Path(module).name, symbol): version for version, symbol, module, *_ in rows
            if Path(module).name in MODULES and not symbol.startswith(PRIVATE_PREFIX)}


def differences(linux: Exports, ours: Exports) -> Iterator[str]:
    """An export that only we have harms no consumer."""
    if not linux:
        yield "its Module.symvers lists no export of Linux's modules"
    for key in sorted(linux):
        module, symbol = key
        if key not in ours:
            yield f"only Linux's {module} exports {symbol}"
        elif linux[key] != ours[key]:
            yield f"{symbol} has version {linux[key]} in Linux's {module}, but {ours[key]} in ours"


def main(linux: str, ours: str) -> None:
    try:
        found = list(differences(exports(Path(linux)), exports(Path(ours))))
    except OSError as error:
        sys.exit(f"cmxx: cannot compare the exports with Linux's: {error}")
    if found:
        sys.exit("\n".join(f"cmxx: {line}" for line in [
            "this kernel's connection manager has another interface than ours:", *found]))


if __name__ == "__main__":
    main(*sys.argv[1:])
