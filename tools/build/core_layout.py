# SPDX-License-Identifier: GPL-2.0
"""Find where ib_core expects the fields of a connection manager id.

ib_core reads four fields of Linux's private `struct rdma_id_private`. No installed header has
their offsets and no symbol version guards them, so they come from ib_core's own type information.
"""
import argparse
import lzma
import re
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

FIELDS = ("id", "state", "qp_num", "res")
WORDS = ("state", "qp_num")  # the types of the others come from the headers
BZIMAGE_SETUP_SECTORS = 0x1F1
BZIMAGE_PAYLOAD = 0x248


class LayoutError(Exception):
    pass


def unpack_kernel(image: Path) -> bytes:
    data = image.read_bytes()
    offset, length = struct.unpack_from("<II", data, BZIMAGE_PAYLOAD)
    start = (data[BZIMAGE_SETUP_SECTORS] + 1) * 512 + offset
    # The last four bytes hold the unpacked size.
    payload = data[start:start + length - 4]
    if payload.startswith(b"\xfd7zXZ"):
        return lzma.decompress(payload)
    return subprocess.run(["zstd", "-dc"], input=payload, capture_output=True, check=True).stdout


def describe(*arguments: object) -> str:
    """pahole 1.30 exits with 1 even after it has printed a type from DWARF."""
    done = subprocess.run(["pahole", "-C", "rdma_id_private", *map(str, arguments)],
                          capture_output=True, text=True)
    if not done.stdout:
        raise LayoutError(f"pahole finds no rdma_id_private. {done.stderr.strip()}")
    return done.stdout


def describe_packaged(root: Path, release: str) -> str:
    modules = [path for top in ("lib", "usr/lib") for path in
               (root / top / "modules" / release).glob("kernel/**/core/ib_core.ko*")]
    # Newer packages keep the image beside the modules, and only copy it to /boot.
    images = [path for path in (root / "boot" / f"vmlinuz-{release}",
                                root / "usr/lib/modules" / release / "vmlinuz") if path.exists()]
    if not modules or not images:
        raise LayoutError(f"{root} lacks {release}'s vmlinuz or ib_core.ko. Install "
                          f"linux-image-{release}, or unpack it and set CMXX_IMAGE to that folder")
    packed = modules[0].read_bytes()
    with tempfile.TemporaryDirectory() as scratch:
        kernel, module = Path(scratch, "vmlinux"), Path(scratch, "ib_core.ko")
        kernel.write_bytes(unpack_kernel(images[0]))
        module.write_bytes(lzma.decompress(packed) if modules[0].suffix == ".xz" else packed)
        return describe("-F", "btf", "--btf_base", kernel, module)


def header(description: str) -> str:
    rows = re.findall(r"^\t\w[^;\n]*[ *](\w+)(?: __attr.*)?;\s*/\*\s*(\d+) +(\d+)",
                      description, re.M)
    members = {name: offset for name, offset, _ in rows}
    for name, _, size in rows:
        if name in WORDS and size != "4":
            sys.exit(f"cmxx: this kernel's private layout of an id has {size} bytes for {name}")
    if missing := [name for name in FIELDS if name not in members]:
        raise LayoutError(f"ib_core's type information does not place {', '.join(missing)}")
    return "\n".join(["// Generated from the target kernel's ib_core.", "#pragma once",
                      "namespace cmxx::core_layout {",
                      *(f"inline constexpr unsigned long {name} = {members[name]};"
                        for name in FIELDS), "}"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--module", help="an ib_core.ko with DWARF")
    source.add_argument("--image", nargs=2, metavar=("ROOT", "RELEASE"),
                        help="an installed or unpacked kernel package with BTF")
    options = parser.parse_args()
    try:
        print(header(describe(options.module) if options.module else
                     describe_packaged(Path(options.image[0]), options.image[1])))
    except (LayoutError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"cmxx: cannot learn the layout that ib_core expects of an id: {error}")


if __name__ == "__main__":
    main()
