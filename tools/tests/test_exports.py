# SPDX-License-Identifier: GPL-2.0
"""The installed modules take the place of Linux's, and export its symbols with its versions."""

import lzma
import re
from pathlib import Path

import pytest

from rig import kernels, modules
from rig.host import output_of, step


def exports(module, scratch):
    """Leaves out the cmxx_ symbols, which the four modules offer only each other."""
    content = module.read_bytes()
    scratch.write_bytes(lzma.decompress(content) if module.suffix == ".xz" else content)
    names = re.findall(r" __ksymtab_(\w+)", output_of(["nm", scratch]))
    versions = output_of(["modprobe", "--show-exports", module]) if has_versions(module) else ""
    return sorted(line for line in [*names, *versions.splitlines()] if "cmxx_" not in line)


def has_versions(module):
    return "modversions" in output_of(["modinfo", "-F", "vermagic", module])


def pytest_generate_tests(metafunc):
    chosen = metafunc.config.getoption("kernel")
    metafunc.parametrize("kernel", [chosen] if chosen in kernels.DEBIAN else kernels.FLAVOURS,
                         indirect=True, scope="module")


@pytest.fixture(scope="module")
def kernel(request):
    return kernels.kernel(request.param)


@pytest.fixture(scope="module")
def installed(request, kernel, tmp_path_factory):
    if request.config.getoption("stack") == "linux":
        pytest.skip("there is nothing to install or compare")
    root = tmp_path_factory.mktemp("root")
    step("Installing the modules",
         modules.make_command(kernel, "modules_install", f"INSTALL_MOD_PATH={root}"))
    return root


def find(root, kernel, name):
    return Path(output_of(["modinfo", "-b", root, "-k", kernel.release, "-n", name]).strip())


@pytest.mark.xdist_group("exports")
@pytest.mark.parametrize("name, least", [("ib_cm", 16), ("iw_cm", 9), ("rdma_cm", 35),
                                         ("rdma_ucm", 0)])
def test_exports_match(installed, kernel, name, least, tmp_path):
    ours = find(installed, kernel, name)
    assert ours.is_relative_to(installed / "lib/modules" / kernel.release / "updates")
    if least:
        exported = exports(ours, tmp_path / "ours")
        assert exported == exports(find(kernel.stock, kernel, name), tmp_path / "linux")
        assert len(exported) >= least * (1 + has_versions(ours))
