# SPDX-License-Identifier: GPL-2.0
"""One short round of `make soak`. It would show a lost id, but is too short for a small leak."""

from rig import soak


def test_one_round():
    verdicts = soak.run(lives=1000, seed=1)
    assert [finding for finding, good in verdicts.items() if not good] == []
