# SPDX-License-Identifier: GPL-2.0
"""Debian packages: installed on the host, or only unpacked into the cache."""

import platform
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from .host import CACHE, SUDO, RigError, locked, made_once, output_of, say, step

# None of these starts a service.
_COMPILERS = ("make", "g++", "ccache", "dwarves", "python3-pyelftools", "xz-utils", "kmod",
              "pkg-config", "librdmacm-dev", "libcli11-dev", "libfmt-dev", "nlohmann-json3-dev",
              "libpcap-dev", "libxxhash-dev", "zstd")
BUILD_TOOLS_OF = {"bookworm": (*_COMPILERS, "libelf1", "libssl3"),
                  "trixie": (*_COMPILERS, "libelf1t64", "libssl3t64", "libdw1t64")}
HOST_RELEASE = platform.freedesktop_os_release().get("VERSION_CODENAME", "")
BUILD_TOOLS = BUILD_TOOLS_OF.get(HOST_RELEASE, _COMPILERS)
GUEST_TOOLS = ("qemu-system-x86", "busybox-static", "cpio", "iproute2", "procps", "rdmacm-utils",
               "ibverbs-providers", "ibverbs-utils")
KERNEL_TOOLS = ("bc", "bison", "flex", "libelf-dev", "lz4")
LINT_TOOLS = ("git", "clang-format-19", "clang-tidy-19", "sparse", "flake8", "mypy", "shellcheck")
MANUAL_TOOLS = ("python3-sphinx",)
FUZZ_TOOLS = ("clang-19", "libclang-rt-19-dev", "llvm-19")  # the last names a crash's functions
TEST_TOOLS = ("python3-pytest", "python3-pytest-xdist", "python3-pyverbs", "tshark",
              "python3-prometheus-client")

# These would start services or install udev rules, so only guests see them.
GUEST_SERVICES = ("nfs-common", "nfs-kernel-server", "nvme-cli", "open-iscsi", "rdma-core",
                  "python3-pyverbs")
SUBNET_TOOLS = ("opensm", "infiniband-diags")


def _apt_as_root(title: str, *arguments: str) -> None:
    step(title, [*SUDO, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qy",
                 "-o", "DPkg::Lock::Timeout=600", *arguments])


@cache
def refresh_lists() -> None:
    """Debian's mirrors drop old versions, so stale lists name files that are gone."""
    _apt_as_root("Updating package lists", "update")


@cache
def install(*packages: str) -> None:
    with locked(CACHE / "apt"):
        listing = subprocess.run(["dpkg-query", "-Wf", "${db:Status-Status} ${Package}\n",
                                  *packages], text=True, capture_output=True).stdout.splitlines()
        missing = [name for name in packages if f"installed {name}" not in listing]
        if missing:
            say(f"Installing {' '.join(missing)}")
            refresh_lists()
            _apt_as_root("Installing packages", "install", "--no-install-recommends", *missing)


def dependency(package: str, pattern: str) -> str:
    """The package that `package` depends on and whose name matches."""
    listing = output_of(["apt-cache", "depends", "--important", package])
    if found := re.search(rf"Depends: ({pattern})$", listing, re.MULTILINE):
        return found[1]
    raise RigError(f"{package} depends on nothing like {pattern}: is this Debian 12 or 13?")


def _download(title: str, packages: Sequence[str], directory: Path) -> None:
    step(f"Downloading {title}", ["apt-get", "-q", "download", *packages], directory)


def unpack(title: str, packages: Sequence[str], root: Path,
           download: Callable[[str, Sequence[str], Path], None] = _download) -> None:
    """Downloads packages and unpacks their files under `root`. None of their scripts run."""
    for merged in ("bin", "sbin", "lib"):
        (root / "usr" / merged).mkdir(parents=True)
        (root / merged).symlink_to(f"usr/{merged}")
    with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        download(title, packages, Path(downloads))
        step(f"Unpacking {title}", ["bash", "-eo", "pipefail", "-c", """for deb in *.deb; do
                echo "$deb"
                dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$0"
            done""", root], Path(downloads))


def _for_guests(name: str, title: str, packages: Sequence[str]) -> Path:
    """A root that holds the packages and whatever of their dependencies the host lacks."""
    def fill(root: Path) -> None:
        refresh_lists()
        plan = output_of(["apt-get", "--simulate", "--no-install-recommends", "install", *packages])
        needed = {*packages, *re.findall(r"^Inst (\S+)", plan, re.MULTILINE)}
        unpack(title, sorted(needed), root)

    return made_once(CACHE / name, fill)


def guest_services() -> Path:
    return _for_guests("services", "servers for the guests", GUEST_SERVICES)


def add_services() -> str:
    """A script that puts those servers on a guest's path."""
    return f"""[ -e /run/services ] || cp -rsn {guest_services()}/usr/{{bin,sbin,lib}} /usr/
        touch /run/services"""


def subnet_tools() -> Path:
    return _for_guests("subnet", "the subnet manager", SUBNET_TOOLS)


def ipxe() -> Path:
    """Its image, which QEMU boots like a kernel. Installing it would change the boot menu."""
    return _for_guests("ipxe", "iPXE", ["ipxe"]) / "boot/ipxe.lkrn"
