# SPDX-License-Identifier: GPL-2.0
"""rdma-core's own verbs tests, from Debian's python3-pyverbs, on a card."""

import json
import re

import pytest

from programs import unpack_rdma_core_tests
from rig import subnet
from rig.machine import CARDS

pytestmark = [pytest.mark.devices(*CARDS), pytest.mark.slow]

RUNNER = """
import json, sys, unittest
from args_parser import parser

parser.parse_args()
for suite in unittest.defaultTestLoader.loadTestsFromName(f"tests.test_{sys.argv[1]}"):
    for case in suite:
        result = case.run()
        reasons = [why for _, why in result.errors + result.failures + result.skipped]
        print("\\nresult", json.dumps([case.id(), result.wasSuccessful(), "".join(reasons)]))
"""

# The suite's modules, and how many of each one's tests pass with Linux's driver. Those for other
# makes of card (mlx5, efa, cuda) are left out.
PASSING = {"addr": 2, "atomic": 7, "cq": 4, "cq_events": 2, "cqex": 4, "device": 12, "fork": 1,
           "mr": 12, "pd": 4, "qp": 21, "rdmacm": 10, "relaxed_ordering": 2}

# The tests that cannot pass with Linux's driver either, and why. The suite skips them.
IMPOSSIBLE = {
    r"xrc": "XRC is not modelled",
    r"_roce$|_raw_qp(_ex)?_(no|with)_attr$|query_raw_qp|^flow\.|^rss_traffic\.":
        "needs an Ethernet port",
    r"DMTest|DeviceMemory": "a ConnectX has no device memory",
    r"DmaBuf": "needs a GPU",
    r"^odp\.": "a ConnectX has no on-demand paging",
    r"^tag_matching\.": "a ConnectX has no tag matching",
    r"^parent_domain\.": "libmlx4 has no parent domains",
    r"^qpex\.|^shared_pd\.": "libmlx4 lacks the ibv_wr_* calls",
    r"query_gid_ex_bad_flow": "needs a gap in the GID table, and an InfiniBand port has none",
}
NONE_PASSING = ["flow", "odp", "parent_domain", "qpex", "rss_traffic", "shared_pd", "tag_matching"]


@pytest.fixture
def run_module(guest, device, services):
    (guest.share / "runner.py").write_text(RUNNER)
    guest.check(f"""[ -d suite ] && exit
        {unpack_rdma_core_tests(services)}
        # It looks for an address on the card's first netdev by name.
        {subnet.name_netdev(device, "port2", port=2)}
        ip route add 224.0.0.0/4 dev net0""")

    def run(module):
        output = guest.check(
            f"PYTHONPATH=suite:suite/tests python3 share/runner.py --dev {device} {module}", 300)
        return [json.loads(line) for line in re.findall(r"^result (.*)", output, re.MULTILINE)]

    return run


def is_impossible(test):
    return any(re.search(pattern, test.removeprefix("tests.test_")) for pattern in IMPOSSIBLE)


@pytest.mark.parametrize("module", [*PASSING, *NONE_PASSING])
def test_module(run_module, module):
    results = run_module(module)
    assert results
    problems = [f"{test}: {why}" for test, successful, why in results
                if not successful or (why and not is_impossible(test))]
    assert not problems, "\n".join(problems)
    assert sum(not why for _, _, why in results) >= PASSING.get(module, 0)
