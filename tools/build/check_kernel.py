# SPDX-License-Identifier: GPL-2.0
"""Stops a build for a kernel whose connection manager the modules cannot replace."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SERIES = ("6.1", "6.12", "7.3")


def objections(release: str, config: str) -> Iterator[str]:
    options = dict(re.findall(r"^CONFIG_(\w+)=(.*)", config, re.MULTILINE))
    if ".".join(re.findall(r"\d+", release)[:2]) not in SERIES:
        yield f"the modules know only the series {', '.join(SERIES)}"
    if "X86_64" not in options:
        yield "it is not for x86-64"
    if "INFINIBAND_ADDR_TRANS" not in options:
        yield "it has no RDMA connection manager (CONFIG_INFINIBAND_ADDR_TRANS)"
    elif options.get("INFINIBAND") != "m":
        yield "its connection manager is built in, so no module can replace it"


def main(release: str, config: str) -> None:
    try:
        found = list(objections(release, Path(config).read_text()))
    except OSError as error:
        sys.exit(f"cmxx: cannot read the configuration of Linux {release}: {error}")
    if found:
        sys.exit(f"cmxx: Linux {release} is not supported: {'; '.join(found)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
