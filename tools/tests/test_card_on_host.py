# SPDX-License-Identifier: GPL-2.0
"""hermon-sim's card under a minimal driver on the host: no guest, and virtual time."""

import subprocess

import pytest

from rig import modules


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("case", ["refusals", "faults", "loss", "noise"])
def test_card(case, seed):
    done = subprocess.run([modules.build_tools() / "hermon-card-test", case, str(seed)], text=True,
                          capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
