# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests boot: Debian's, unpacked, and two with checkers, built from source."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from . import packages, roots
from .host import CACHE, CPUS, RIG, SOURCE, Command, RigError, locked, made_once, output_of, step

FLAVOURS = ("6.12", "6.1")  # those of `make test`
DEBIAN = (*FLAVOURS, "trixie", "backports")

# The host's own packages have these. The others come from a root of their suite.
_ON_HOST = ({"6.12": "amd64"} if packages.HOST_RELEASE == "trixie" else
            {"6.12": "6.12-amd64", "6.1": "amd64"})
_SUITES = {"6.1": "bookworm", "trixie": "trixie", "backports": "trixie-backports"}

UML, CHECKED = "uml", "checked"
COVERAGE = "coverage"  # the checked kernel, with our modules built to count the lines that run
NAMES = (*DEBIAN, UML, CHECKED, COVERAGE)

# Counting lines needs none of them, and they slow an emulated CPU.
_CHECKERS_OFF = ("kmemleak=off", "no_debug_objects", "stack_depot_disable=on",
                 "lockdep.prove_locking=0", "dma_debug=off")

# Leaving these out makes depmod several times faster.
_HARDWARE_THAT_GUESTS_LACK = ("sound", "gpu", "media", "wireless", "iio", "staging", "usb", "hid",
                              "input", "comedi", "hwmon", "bluetooth", "platform")


@dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    image: Path
    headers: Path  # KDIR
    root: Path  # its packages' files: CMXX_IMAGE
    stock: Path  # a root with Linux's own modules, siw among them
    arguments: tuple[str, ...] = ()  # under QEMU
    toolchain: roots.Root | None = None  # where its modules are built, if not on the host

    def build_command(self, command: Command) -> Command:
        return self.toolchain.command(command) if self.toolchain else command

    @property
    def is_uml(self) -> bool:
        return self.name == UML


@dataclass(frozen=True)
class _Recipe:
    title: str
    config: Path
    architecture: str
    image: str
    configure: str  # the make target that settles the options that `config` leaves out


_RECIPES = {
    UML: _Recipe("User-Mode Linux", SOURCE / "kunit/.kunitconfig", "um", "vmlinux", "olddefconfig"),
    CHECKED: _Recipe("the checked kernel", RIG / "checked.config", "x86", "arch/x86/boot/bzImage",
                     "allnoconfig")}


@cache
def kernel(name: str) -> Kernel:
    if name == COVERAGE:
        return replace(kernel(CHECKED), name=name, arguments=_CHECKERS_OFF)
    packages.install(*packages.BUILD_TOOLS)
    return _from_source(name) if name in _RECIPES else _debian(name)


def _debian(name: str) -> Kernel:
    toolchain = None if name in _ON_HOST else toolchain_of(name)
    root = made_once(CACHE / name / "packages", lambda root: _fetch(name, root))
    packaged = next(root.glob("lib/modules/*"))
    release = packaged.name
    # Newer packages leave it to their scripts to copy the image to /boot.
    image = next(path for path in (root / "boot" / f"vmlinuz-{release}", packaged / "vmlinuz")
                 if path.exists())
    found = Kernel(name, release, image, root / "usr/src" / f"linux-headers-{release}", root,
                   CACHE / name / "stock", toolchain=toolchain)

    def fill_stock(stock: Path) -> None:
        modules = stock / "lib/modules" / release
        shutil.copytree(packaged, modules, copy_function=_hard_link,
                        ignore=shutil.ignore_patterns("build", "source",
                                                      *_HARDWARE_THAT_GUESTS_LACK))
        # An emulated CPU is slow to decompress.
        step(f"Decompressing Linux {name} modules", ["sh", "-c", (
            f"find . -name '*.ko.xz' -print0 | xargs -0r -n100 -P{CPUS} xz -df")], modules)
        if not any(modules.glob("kernel/**/siw.ko")):
            _build_siw(found, modules / "kernel/siw")
        step(f"Indexing Linux {name} modules", ["depmod", "-b", stock, release])

    made_once(found.stock, fill_stock)
    return found


def toolchain_of(name: str) -> roots.Root:
    release = _SUITES[name].removesuffix("-backports")
    return roots.root(release, *packages.BUILD_TOOLS_OF[release])


def _hard_link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def _fetch(name: str, root: Path) -> None:
    (_fetch_on_host if name in _ON_HOST else _fetch_in_root)(name, root)
    for makefile in root.glob("usr/src/linux-headers-*-amd64/Makefile"):
        makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))


def _fetch_on_host(series: str, root: Path) -> None:
    packages.refresh_lists()
    image = packages.dependency(f"linux-image-{_ON_HOST[series]}", rf"linux-image-{series}\.\S+")
    headers = image.replace("image", "headers")
    packages.unpack(f"Linux {series}", [
        image, headers, packages.dependency(headers, r"linux-headers-\S+-common"),
        packages.dependency(headers, r"linux-kbuild-\S+"), f"linux-source-{series}"], root)


def _fetch_in_root(name: str, root: Path) -> None:
    """How a kernel is split into packages changes, so apt is asked what it would install."""
    with toolchain_of(name).scratch() as debian:
        def download(title: str, wanted: Sequence[str], directory: Path) -> None:
            step(f"Downloading {title}",
                 debian.command(["apt-get", "-q", "download", *wanted], cwd=directory))

        step(f"Updating the package lists of {_SUITES[name]}",
             debian.command(["apt-get", "-q", "update"], as_root=True))
        plan = output_of(debian.command([
            "apt-get", "--simulate", "--no-install-recommends", "--target-release", _SUITES[name],
            "install", "linux-image-amd64", "linux-headers-amd64", "linux-source"]))
        versions = re.findall(r"^Inst (linux-\S+) \((\S+)", plan, re.MULTILINE)
        packages.unpack(f"Linux {name}", ["=".join(each) for each in versions], root, download)


def _extract_source(name: str, target: Path, subdirectory: str = "") -> None:
    archive = next((CACHE / name).glob("packages/usr/src/linux-source-*.tar.xz"))
    member = Path(archive.name.removesuffix(".tar.xz"), subdirectory)
    step(f"Extracting Linux {name} source", [
        "tar", "-xf", archive, "-I", "xz -T0", "-C", target,
        f"--strip-components={len(member.parts)}", member])


def _build_siw(target: Kernel, directory: Path) -> None:
    """Debian ships the software RoCE driver, but not the software iWARP one."""
    directory.mkdir()
    _extract_source(target.name, directory, "drivers/infiniband/sw/siw")
    step(f"Building siw for Linux {target.name}", target.build_command([
        "make", f"-j{CPUS}", "-C", target.headers, f"M={directory}", "CONFIG_RDMA_SIW=m",
        "modules"]))
    output_of(["strip", "--strip-debug", directory / "siw.ko"])


def _from_source(name: str) -> Kernel:
    packages.install(*packages.KERNEL_TOOLS)
    recipe, root = _RECIPES[name], kernel("6.12").root
    tree = made_once(CACHE / name / "linux", lambda tree: _extract_source("6.12", tree))
    stock = CACHE / name / "stock"
    wanted = recipe.config.read_text()
    built_from = tree / ".kunitconfig"
    with locked(tree):
        if not built_from.exists() or built_from.read_text() != wanted:
            built_from.unlink(missing_ok=True)
            _build(recipe, tree, stock)
            built_from.write_text(wanted)
    release = (tree / "include/config/kernel.release").read_text().strip()
    return Kernel(name, release, tree / recipe.image, tree, root, stock)


def _build(recipe: _Recipe, tree: Path, stock: Path) -> None:
    # The bindings need the layout of rdma_id_private, and debug information for one file has it.
    make = ["make", f"ARCH={recipe.architecture}", f"-j{CPUS}", "CFLAGS_restrack.o=-g"]
    shutil.copy(recipe.config, tree / ".config")
    step(f"Configuring {recipe.title}",
         [*make, f"KCONFIG_ALLCONFIG={recipe.config}", recipe.configure], tree)
    granted = (tree / ".config").read_text().splitlines()
    if refused := [line for line in recipe.config.read_text().splitlines()
                   if line.startswith("CONFIG_") and line not in granted]:
        raise RigError(f"{recipe.config} has unmet dependencies: {' '.join(refused)}")
    step(f"Building {recipe.title} once", make, tree)
    step(f"Installing the modules of {recipe.title}",
         [*make, f"INSTALL_MOD_PATH={stock}", "modules_install"], tree)
