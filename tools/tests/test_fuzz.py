# SPDX-License-Identifier: GPL-2.0
"""A short, seeded run of each fuzzer. `make fuzz` runs them at length."""

import pytest

from rig import fuzz
from rig.host import BUILD

RUNS = {"mad": 5000, "commands": 2000, "portmap": 2000, "descriptors": 2000, "card": 1200}


@pytest.mark.xdist_group("fuzz")
@pytest.mark.parametrize("name", fuzz.FUZZERS)
def test_fuzzer(name):
    [program] = fuzz.build([name], quick=True)
    outcome = fuzz.fuzz(program, BUILD / "fuzz/slices" / name, 1, f"-runs={RUNS[name]}")
    assert not outcome.failure, outcome.failure
    assert outcome.executions >= RUNS[name]
    assert outcome.edges_of_seeds > 0
