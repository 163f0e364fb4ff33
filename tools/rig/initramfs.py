# SPDX-License-Identifier: GPL-2.0
"""The first file system of a guest: just enough to reach the host's files."""

import hashlib
import shutil
from pathlib import Path

from .host import CACHE, RIG, made_once, output_of
from .kernels import Kernel

_DRIVERS = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay", "configfs")


def initramfs(kernel: Kernel) -> Path:
    init = RIG / "inside/init"

    def fill(directory: Path) -> None:
        root = directory / "root"
        (root / "bin").mkdir(parents=True)
        shutil.copy("/bin/busybox", root / "bin")
        shutil.copy(init, root)
        modules = [] if kernel.is_uml else _in_load_order(kernel)
        for module in modules:
            shutil.copy(module, root)
        (root / "load-order").write_text("".join(f"{module.name}\n" for module in modules))
        output_of(["sh", "-c", "find . | cpio --create --format=newc --file=../cpio"], root)

    version = hashlib.sha256(init.read_bytes() + repr(_DRIVERS).encode()).hexdigest()[:12]
    return made_once(CACHE / kernel.name / f"initramfs-{version}", fill) / "cpio"


def _in_load_order(kernel: Kernel) -> list[Path]:
    plan = output_of(["modprobe", "--dirname", kernel.stock, "--set-version", kernel.release,
                      "--config", "/dev/null", "--show-depends", "--all", *_DRIVERS])
    return list(dict.fromkeys(Path(line.removeprefix("insmod ").strip())
                              for line in plan.splitlines() if line.startswith("insmod ")))
