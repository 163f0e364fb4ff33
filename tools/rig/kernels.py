# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests boot: Debian's, unpacked, and two with checkers, built from source."""

import shutil
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from . import packages
from .host import CACHE, CPUS, RIG, SOURCE, RigError, locked, made_once, output_of, step

FLAVOURS = {"6.12": "6.12-amd64", "6.1": "amd64"}
UML, CHECKED = "uml", "checked"
COVERAGE = "coverage"  # the checked kernel, with our modules built to count the lines that run
NAMES = (*FLAVOURS, UML, CHECKED, COVERAGE)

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


def _debian(series: str) -> Kernel:
    root = made_once(CACHE / series / "packages", lambda root: _fetch(series, root))
    release = next(root.glob("lib/modules/*")).name
    headers = root / "usr/src" / f"linux-headers-{release}"

    def fill_stock(stock: Path) -> None:
        modules = stock / "lib/modules" / release
        shutil.copytree(root / "lib/modules" / release, modules, copy_function=_hard_link,
                        ignore=shutil.ignore_patterns("build", "source",
                                                      *_HARDWARE_THAT_GUESTS_LACK))
        # An emulated CPU is slow to decompress.
        step(f"Decompressing Linux {series} modules", ["sh", "-c", (
            f"find . -name '*.ko.xz' -print0 | xargs -0r -n100 -P{CPUS} xz -df")], modules)
        _build_siw(series, headers, modules / "kernel/siw")
        step(f"Indexing Linux {series} modules", ["depmod", "-b", stock, release])

    return Kernel(series, release, root / "boot" / f"vmlinuz-{release}", headers, root,
                  made_once(CACHE / series / "stock", fill_stock))


def _hard_link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def _fetch(series: str, root: Path) -> None:
    packages.refresh_lists()
    image = packages.dependency(f"linux-image-{FLAVOURS[series]}", r"linux-image-\S+")
    headers = image.replace("image", "headers")
    packages.unpack(f"Linux {series}", [
        image, headers, packages.dependency(headers, r"linux-headers-\S+-common"),
        packages.dependency(headers, r"linux-kbuild-\S+"), f"linux-source-{series}"], root)
    makefile = root / "usr/src" / headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{root}/usr/src/"))


def _extract_source(series: str, target: Path, subdirectory: str = "") -> None:
    name = f"linux-source-{series}"
    member = Path(name, subdirectory)
    step(f"Extracting Linux {series} source", [
        "tar", "-xf", CACHE / series / f"packages/usr/src/{name}.tar.xz", "-I", "xz -T0",
        "-C", target, f"--strip-components={len(member.parts)}", member])


def _build_siw(series: str, headers: Path, directory: Path) -> None:
    """Debian ships the software RoCE driver, but not the software iWARP one."""
    directory.mkdir()
    _extract_source(series, directory, "drivers/infiniband/sw/siw")
    step(f"Building siw for Linux {series}", ["make", f"-j{CPUS}", "-C", headers,
                                              f"M={directory}", "CONFIG_RDMA_SIW=m", "modules"])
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
