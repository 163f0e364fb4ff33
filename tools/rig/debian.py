# SPDX-License-Identifier: GPL-2.0
"""Builds the Debian packages, and installs what debian/control says that the project needs."""

import argparse
import os
import re
import shutil
from pathlib import Path

from . import packages
from .host import BUILD, CPUS, SOURCE, locked, output_of, run_main, step


def _named_in_control(field: str) -> list[str]:
    lists = re.findall(rf"^{field}:(.*(?:\n .*)*)", (SOURCE / "debian/control").read_text(), re.M)
    return re.findall(r"(?:^|,)\s*([a-z][\w+.-]*)", ",".join(lists))


def command_needs() -> list[str]:
    return ["g++", *(name for name in _named_in_control("Build-Depends")
                     if name != "debhelper-compat")]


def module_needs() -> list[str]:
    """dkms is used only where it is already there."""
    return [name for name in _named_in_control("Depends") if name != "dkms"]


def packaging_needs() -> list[str]:
    return ["build-essential", "debhelper", *command_needs()]


def _install_running_headers() -> None:
    release = os.uname().release
    tree, headers = Path("/lib/modules", release), f"linux-headers-{release}"
    if tree.exists() and not (tree / "build").exists():
        packages.refresh_lists()
        if headers in output_of(["apt-cache", "pkgnames", headers]).split():
            packages.install(headers)


def copy_source(target: Path) -> None:
    """The working tree, with its uncommitted changes and without what git ignores."""
    def left_out(directory: str, names: list[str]) -> list[str]:
        return [name for name in names if name in (".git", "__pycache__")
                or Path(directory, name) in (BUILD, SOURCE / "build")]

    shutil.copytree(SOURCE, target, symlinks=True, ignore=left_out)


def make_repository(target: Path) -> None:
    """One to clone from, which has the working tree."""
    copy_source(target)
    output_of(["sh", "-ec", """git init -q; git add -A
        git -c user.name=test -c user.email=test@cmxx.example commit -qm test"""], target)


def build_packages() -> list[Path]:
    packages.install(*packaging_needs())
    work = BUILD / "deb"
    with locked(work):
        shutil.rmtree(work, ignore_errors=True)
        copy_source(work / "cmxx")
        step("Building the packages", ["dpkg-buildpackage", "--no-sign", f"--jobs={CPUS}"],
             work / "cmxx")
        for old in BUILD.glob("cmxx*.deb"):
            old.unlink()
        return [Path(shutil.copy(deb, BUILD)) for deb in sorted(work.glob("*.deb"))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=["packages", "command-needs", "module-needs"])
    job = parser.parse_args().job
    if job == "packages":
        print(*build_packages(), sep="\n")
    elif job == "command-needs":
        packages.install(*command_needs())
    else:
        packages.install(*module_needs())
        _install_running_headers()
    return 0


if __name__ == "__main__":
    run_main(main)
