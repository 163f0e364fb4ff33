# SPDX-License-Identifier: GPL-2.0
"""Follows the README in clean Debian roots, as a user who has make, git, sudo and a fresh clone."""

import argparse
import os
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from . import debian, kernels, packages, roots
from .host import CACHE, SUDO, output_of, run_main, say, step
from .tally import Tally

README = ("make demo", "make test")
SLICE = ("make demo",
         "make lint ARGS='clang-format layering licence flake8 mypy shellcheck sphinx sparse'",
         "make kunit ARGS=wire",
         "make guest-test ARGS='-n0 test_programs.py test_consumers.py -k \"rping or nvme\"'")

_USER = os.getuid() or 1000
_SLOTS = CACHE / "slots"  # shared, so that its guests count with the host's


@dataclass(frozen=True)
class Newcomer:
    root: roots.Root
    home: Path

    def as_root(self, script: str) -> list[str]:
        return self.root.command(["sh", "-ec", script], cwd=self.home, as_root=True,
                                 shared=[self.home, _SLOTS])

    def types(self, command: str) -> bool:
        script = shlex.quote(f"cd cmxx && {command}")
        return not subprocess.call(self.as_root(f"runuser --login newcomer -c {script}"),
                                   stdin=subprocess.DEVNULL)

    def settle_in(self, release: str, warm: bool) -> None:
        cache = self.home / ".cache/cmxx"
        cache.mkdir(parents=True)
        (cache / "slots").symlink_to(_SLOTS)
        if warm:
            kernels.kernel(kernels.UML)
            step("Copying the caches", ["cp", "-a", CACHE / kernels.UML, CACHE / "ccache", cache])
        debian.make_repository(self.home / "origin")
        # An installed Debian has the security archive, and Debian 12's Linux 6.12 is there.
        step("Adding a user", self.as_root(f"""
            echo 'deb {roots.mirror("Debian-Security")} {release}-security main' \
                >>/etc/apt/sources.list
            useradd --uid {_USER} --home-dir {self.home} --shell /bin/bash newcomer
            echo 'newcomer ALL=NOPASSWD: ALL' >/etc/sudoers.d/newcomer
            chmod a+x /root
            chown -R {_USER} {self.home} {_SLOTS}
            runuser --login newcomer -c 'git clone origin cmxx'"""))


@contextmanager
def newcomer(release: str, warm: bool) -> Iterator[Newcomer]:
    # Not in the root's overlay, on which the user's own roots could not be mounted.
    home = Path(tempfile.mkdtemp(prefix="cmxx-newcomer-", dir="/var/tmp"))
    try:
        with roots.root(release, "make", "git", "sudo", "passwd").scratch() as root:
            user = Newcomer(root, home)
            user.settle_in(release, warm)
            yield user
    finally:
        output_of([*SUDO, "rm", "-rf", "--one-file-system", home])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", choices=packages.BUILD_TOOLS_OF, help="default: each")
    parser.add_argument("--slice", action="store_true",
                        help="a little of each stage of `make test`, on the host's UML kernel")
    options = parser.parse_args()
    tally = Tally()
    for release in [options.release] if options.release else packages.BUILD_TOOLS_OF:
        with newcomer(release, warm=options.slice) as user:
            for command in SLICE if options.slice else README:
                say(f"==== {release}: {command}")
                passed = user.types(command)
                say(f"==== {release}: {command}: {'ok' if passed else 'FAILED'}")
                tally += Tally(passed=passed, failed=not passed)
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    run_main(main)
