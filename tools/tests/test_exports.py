# SPDX-License-Identifier: GPL-2.0
"""The installed modules take the place of Linux's, and export its symbols with its versions."""

from pathlib import Path

import pytest

from rig import kernels, modules
from rig.host import output_of, step


def exports(module):
    """Leaves out the cmxx_ symbols, which the four modules offer only each other."""
    listing = output_of(["modprobe", "--show-exports", module]).splitlines()
    return sorted(line for line in listing if "\tcmxx_" not in line)


@pytest.fixture(scope="module", params=kernels.FLAVOURS)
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
@pytest.mark.parametrize("name, count", [("ib_cm", 16), ("iw_cm", 9), ("rdma_cm", 35),
                                         ("rdma_ucm", 0)])
def test_exports_match(installed, kernel, name, count):
    ours = find(installed, kernel, name)
    assert ours.is_relative_to(installed / "lib/modules" / kernel.release / "updates")
    if count:
        assert exports(ours) == exports(find(kernel.stock, kernel, name))
        assert len(exports(ours)) == count
