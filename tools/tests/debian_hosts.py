# SPDX-License-Identifier: GPL-2.0
"""Throwaway Debian systems to install in, run natively or inside a guest."""

import re
import shlex
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from rig import CACHE, Result, debian, kernels, modules, roots
from rig.host import SUDO, output_of, tail

# Only root writes to this one.
CCACHE = f"""export CCACHE_DIR={CACHE}/roots/ccache CCACHE_NOHASHDIR=1 CXX='ccache g++'
    export PATH=/usr/lib/ccache:$PATH"""

# depmod on all of a kernel's modules would take an emulated CPU many minutes.
_KEPT_MODULES = (*modules.MODULES, "nvme_rdma", "rdma_rxe")


class Host:
    def __init__(self, root, guest=None):
        self.root, self.guest = root, guest

    def run(self, script):
        shared = [*roots.SHARED, *[Path("/sys")] * bool(self.guest)]
        command = self.root.command(["bash", "-ec", f"{CCACHE}\n{script}"], cwd=Path("/"),
                                    as_root=True, shared=shared)
        if self.guest:
            return self.guest.run(shlex.join(command[len(SUDO):]), timeout=1200)
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace")
        return Result(done.returncode, done.stdout)

    def check(self, script):
        result = self.run(script)
        assert result.status == 0, f"`{script}` exited with {result.status}:\n" + tail(
            result.output, 60)
        return result.output

    def add_kernel(self, kernel, release=None):
        """Puts its files where its packages would, and runs none of the hooks."""
        release = release or kernel.release
        source = kernel.root / "lib/modules" / kernel.release
        needed = output_of(["modprobe", "-d", kernel.stock, "-S", kernel.release, "-C", "/dev/null",
                            "--show-depends", "--all", *_KEPT_MODULES])
        files = " ".join({f"{path}*" for path in re.findall(r"/(kernel/\S+\.ko)", needed)})
        self.check(f"""mkdir -p /lib/modules/{release}
            cd {source}
            cp --parents {files} modules.order modules.builtin* /lib/modules/{release}
            ln -s {kernel.headers} /lib/modules/{release}/build
            cp {kernel.image} /boot/vmlinuz-{release}
            cp {kernel.headers}/.config /boot/config-{release}
            depmod {release}""")

    def run_kernel_hooks(self, release):
        """As a kernel's package does, which fails if they do."""
        return self.check(f"""run-parts --exit-on-error --arg={release} \
            --arg=/boot/vmlinuz-{release} /etc/kernel/postinst.d""")

    def installed_stack(self, release):
        """Whose modules modprobe would load. It fails on a mix."""
        paths = self.check(f"modinfo -k {release} -n {' '.join(modules.MODULES)} | xargs ls")
        places = re.findall(rf"/{re.escape(release)}/(.*)/", paths)
        assert len(places) == 4 and len(set(places)) == 1, paths
        return {"updates/cmxx": "ours", "kernel/drivers/infiniband/core": "linux"}[places[0]]

    def save(self, archive):
        """Stores how it differs from the root that it began as."""
        output_of([*SUDO, "tar", "-cf", archive, "-C", self.root.changes / "files",
                   "--exclude=./var/cache", "--exclude=./var/lib/apt", "--exclude=./root", "."])
        return archive


def _with_dependencies(suite):
    return roots.root(suite, *{*debian.command_needs(), *debian.module_needs(), "dkms", "ccache",
                               "git", "initramfs-tools", "mount"})


def _restoring(archive, changes):
    return f"mkdir -p {changes}/files && tar -xf {archive} -C {changes}/files"


@contextmanager
def host(suite, saved=None):
    """It has what the packages depend on, and no kernel."""
    with _with_dependencies(suite).scratch() as root:
        if saved:
            output_of([*SUDO, "sh", "-c", _restoring(saved, root.changes)])
        yield Host(root)


def host_in(guest, suite, saved):
    """The guest's kernel is its running kernel."""
    changes = Path("/run/debian")
    guest.check(_restoring(saved, changes))
    return Host(replace(_with_dependencies(suite), changes=changes), guest)


def kernel_of(suite):
    return kernels.kernel({"bookworm": "6.1", "trixie": "trixie"}[suite])
