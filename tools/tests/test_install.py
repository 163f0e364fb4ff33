# SPDX-License-Identifier: GPL-2.0
"""What installing does that needs neither root nor a guest. test_packages.py has the rest."""

import os
import re
import shlex
import subprocess
import sys

import pytest

from rig import SOURCE, kernels, modules
from rig.host import ENVIRONMENT, output_of

pytestmark = pytest.mark.xdist_group("exports")

RELEASE = "6.12.0-1-amd64"


def run(*command, **variables):
    return subprocess.run(command, cwd=SOURCE, env={**ENVIRONMENT, **variables}, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


@pytest.fixture(scope="module")
def kernel():
    return kernels.kernel("6.12")


@pytest.mark.parametrize("release, old, new, objection", [
    ("6.6.0-1-amd64", "", "", "only the series 6.1, 6.12"),
    ("6.120.1", "", "", "only the series"),
    (RELEASE, "CONFIG_X86_64=y", "CONFIG_ARM64=y", "not for x86-64"),
    (RELEASE, "CONFIG_INFINIBAND=m", "CONFIG_INFINIBAND=y", "built in"),
    (RELEASE, "CONFIG_INFINIBAND_ADDR_TRANS=y", "", "no RDMA connection manager")])
def test_the_build_refuses_a_kernel(kernel, tmp_path, release, old, new, objection):
    (tmp_path / ".config").write_text((kernel.headers / ".config").read_text().replace(old, new))
    (tmp_path / "include/generated").mkdir(parents=True)
    (tmp_path / "include/generated/utsrelease.h").write_text(f'#define UTS_RELEASE "{release}"')
    result = run("make", "modules", f"KDIR={tmp_path}")
    assert result.returncode and f"cmxx: Linux {release} is not supported" in result.stdout
    assert objection in result.stdout


@pytest.mark.parametrize("old, new, complaint", [
    (r"0x\w+(\trdma_listen\t)", r"0x00000001\1", "rdma_listen has version 0x00000001"),
    (r"\trdma_listen\t", r"\trdma_hark\t", "only Linux's rdma_cm exports rdma_hark"),
    (r".*_cm\t.*\n", "", "lists no export")])
def test_other_exports_are_refused(kernel, tmp_path, old, new, complaint):
    changed = tmp_path / "Module.symvers"
    changed.write_text(re.sub(old, new, (kernel.headers / "Module.symvers").read_text()))
    result = run(sys.executable, "tools/build/check_exports.py", changed,
                 modules.build(kernel) / "Module.symvers")
    assert result.returncode and complaint in result.stdout


@pytest.mark.parametrize("member, complaint", [("u8 state; /* 8 1 */", "has 1 bytes for state"),
                                               ("u32 phase; /* 8 4 */", "does not place state")])
def test_an_id_with_other_fields_is_refused(tmp_path, member, complaint):
    members = ["struct a id; /* 0 8 */", member, "u32 qp_num; /* 12 4 */", "long res; /* 16 8 */"]
    (tmp_path / "pahole").write_text("#!/bin/sh\nprintf '\\t%s\\n' " + shlex.join(members))
    (tmp_path / "pahole").chmod(0o755)
    result = run(sys.executable, "tools/build/core_layout.py", "--module", "ib_core.ko",
                 PATH=str(tmp_path))
    assert result.returncode and complaint in result.stdout


class Tree:
    """A root to install in, which has Linux's four modules, and ours ready beside it."""

    def __init__(self, kernel, directory):
        self.root, self.built, self.bin = (directory / name for name in ("a root", "built", "bin"))
        self.modules = self.root / "lib/modules" / RELEASE
        for path in (self.modules / "kernel", self.built, self.bin):
            path.mkdir(parents=True)
        core = kernel.stock / "lib/modules" / kernel.release / "kernel/drivers/infiniband/core"
        for name, folder in modules.MODULES.items():
            (self.modules / f"kernel/{name}.ko").symlink_to(core / f"{name}.ko")
            (self.built / f"{name}.ko").write_bytes(
                (modules.build(kernel) / folder / f"{name}.ko").read_bytes())
        output_of(["depmod", "-b", self.root, RELEASE])

    def place(self):
        return run("tools/install/cmxx-modules", "place", self.root, RELEASE, self.built,
                   PATH=f"{self.bin}:{ENVIRONMENT['PATH']}")

    def fail_once(self, program):
        (self.bin / program).write_text(f"""#!/bin/bash
            mkdir "$0.failed" 2>/dev/null && exit 1
            PATH=${{PATH#*:}} exec {program} "$@" """)
        (self.bin / program).chmod(0o755)

    def preferred(self):
        """Where depmod finds the four, when the next package runs it."""
        output_of(["depmod", "-b", self.root, RELEASE])
        paths = output_of(["modinfo", "-b", self.root, "-k", RELEASE, "-n", *modules.MODULES])
        return {os.path.relpath(os.path.dirname(path), self.modules) for path in paths.splitlines()}


@pytest.fixture
def tree(kernel, tmp_path):
    return Tree(kernel, tmp_path)


def test_modules_of_an_older_installation_give_way(tree):
    old = tree.modules / "updates/cma/rdma_cm.ko"
    old.parent.mkdir(parents=True)
    old.write_bytes((tree.built / "rdma_cm.ko").read_bytes())
    assert tree.place().returncode == 0
    assert tree.preferred() == {"updates/cmxx"} and not old.exists()


def provoke(tree, fault):
    if fault == "missing":
        (tree.built / "ib_cm.ko").unlink()
    elif fault == "truncated":
        os.truncate(tree.built / "iw_cm.ko", 4096)
    else:
        tree.fail_once(fault)


@pytest.mark.parametrize("fault", ["missing", "truncated", "cp", "mv"])
def test_all_four_or_none(tree, fault):
    provoke(tree, fault)
    assert tree.place().returncode == 1
    assert tree.preferred() == {"kernel"}


@pytest.mark.parametrize("fault, status, left", [
    ("missing", 1, "old"), ("truncated", 1, "old"), ("cp", 1, "old"), ("mv", 0, "new"),
    ("depmod", 1, None)])
def test_all_four_are_replaced_or_none(tree, fault, status, left):
    def label(age):
        for module in tree.built.iterdir():
            module.write_bytes(module.read_bytes() + age.encode())

    label("old")
    assert tree.place().returncode == 0
    label("new")
    provoke(tree, fault)
    assert tree.place().returncode == status
    assert tree.preferred() == {"updates/cmxx" if left else "kernel"}
    assert [module.read_bytes()[-3:].decode() for module in tree.modules.glob("updates/**/*.ko")
            ] == ([left] * 4 if left else [])


@pytest.fixture(scope="module")
def staged(tools, tmp_path_factory):
    root = tmp_path_factory.mktemp("install") / "a root"
    output_of(["make", "install", f"DESTDIR={root}", "PREFIX=/usr"], SOURCE)
    return root


def completions(staged, line):
    return output_of(["bash", "-c", """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
        _cmxx cmxx "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}" """,
                      staged / "usr/share/bash-completion/completions/cmxx",
                      *line.split(" ")]).split()


@pytest.mark.parametrize("words", ["", "bench", "bench probe", "send"])
def test_manual_and_completion_have_each_option(staged, words):
    text = output_of([staged / "usr/bin/cmxx", *words.split(), "--help"])
    options = ",".join(re.findall(r"^  (-\S+)", text, re.MULTILINE)).split(",")
    assert sorted(completions(staged, " ".join(["cmxx", *words.split(), "-"]))) == sorted(options)
    page = (staged / "usr/share/man/man1/cmxx.1").read_text().replace(r"\-", "-")
    assert [option for option in options if option not in page] == []


def test_completion_follows_the_line(staged):
    assert completions(staged, "cmxx ben") == ["bench"]
    assert completions(staged, "cmxx bench pr") == ["probe"]
    assert completions(staged, "cmxx bench --count ") == []


def test_the_package_has_the_version_of_the_source(staged):
    version = re.match(r"cmxx \((.*)\)", (SOURCE / "debian/changelog").read_text())[1]
    assert (staged / f"usr/src/cmxx-{version}/dkms.conf").exists()


def test_uninstall_leaves_no_file(staged, tmp_path):
    output_of(["cp", "-a", staged, tmp_path / "a copy"])
    output_of(["make", "uninstall", f"DESTDIR={tmp_path}/a copy", "PREFIX=/usr"], SOURCE)
    assert output_of(["find", tmp_path, "!", "-type", "d"]) == ""


def test_a_relative_prefix_is_refused(tmp_path):
    result = run("make", "install", f"DESTDIR={tmp_path}", "PREFIX=usr")
    assert result.returncode and "PREFIX must be an absolute path" in result.stdout
