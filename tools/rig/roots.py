# SPDX-License-Identifier: GPL-2.0
"""Debian roots in the cache, and running a command in one.

    step("Building", root("trixie", "make", "g++").command(["make", "tools"]))
    with root("bookworm").scratch() as clean:
        step("Installing", clean.command(["apt-get", "-y", "install", "dkms"], as_root=True))
"""

import hashlib
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from . import packages
from .host import (BUILD, CACHE, PROJECT, RIG, SOURCE, SUDO, Command, RigError, locked, output_of,
                   step)

SHARED = (PROJECT, SOURCE, BUILD, CACHE, Path(tempfile.gettempdir()))


@dataclass(frozen=True)
class Root:
    path: Path
    changes: Path | None = None  # where writes go; without it they last for one command

    def command(self, command: Command, *, cwd: Path = PROJECT, as_root: bool = False,
                shared: Sequence[Path] = SHARED) -> list[str]:
        """The host's command line that runs `command` inside, with a clean environment.

        The `shared` directories are the host's, under their own names. Its mounts and processes
        end with it.
        """
        for directory in shared:
            directory.mkdir(parents=True, exist_ok=True)
        user, home = ("0:0", "/root") if as_root else (f"{os.getuid()}:{os.getgid()}", Path.home())
        return list(map(str, [
            *SUDO, "unshare", "--mount", "--pid", "--kill-child", RIG / "enter-root", self.path,
            self.changes or "", user, *sorted(set(shared)), "--", "env", "-i", "-C", cwd,
            f"HOME={home}", "PATH=/usr/sbin:/usr/bin", "LANG=C.UTF-8",
            "DEBIAN_FRONTEND=noninteractive", *command]))

    @contextmanager
    def scratch(self) -> Iterator["Root"]:
        """A writable copy for one command at a time, which is thrown away afterwards."""
        changes = Path(tempfile.mkdtemp(prefix="scratch-", dir=self.path.parent))
        try:
            yield replace(self, changes=changes)
        finally:
            _remove(changes)


@cache
def root(suite: str, *wanted: str) -> Root:
    """Debian's essential packages, apt, and the `wanted` ones. apt has no package lists yet."""
    digest = hashlib.sha256(" ".join(sorted(wanted)).encode()).hexdigest()[:8]
    path = CACHE / "roots" / f"{suite}-{digest}"
    with locked(path):
        if not path.exists():
            _bootstrap(suite, wanted, path)
    return Root(path)


def _bootstrap(suite: str, wanted: Sequence[str], path: Path) -> None:
    packages.install("mmdebstrap", "debian-archive-keyring")
    partial = path.with_suffix(".partial")
    _remove(partial)
    step(f"Making a root of Debian {suite}", [
        *SUDO, "mmdebstrap", "--mode=root", "--variant=apt",
        *(f"--include={name}" for name in wanted), suite, partial, *_sources(suite)])
    output_of([*SUDO, "mv", partial, path])


def mirror(label: str) -> str:
    """The one that the host uses."""
    packages.refresh_lists()
    mirrors = output_of(["apt-get", "indextargets", "--format", "$(REPO_URI)", f"Label: {label}"])
    if not mirrors:
        raise RigError(f"apt's sources name no mirror of {label}")
    return mirrors.split()[0]


def _sources(suite: str) -> list[str]:
    """apt takes a backport only when asked for it."""
    return [f"deb {mirror('Debian')} {name} main"
            for name in (suite, *[f"{suite}-backports"] * (suite == "trixie"))]


def _remove(path: Path) -> None:
    output_of([*SUDO, "rm", "-rf", "--one-file-system", path])
