# SPDX-License-Identifier: GPL-2.0
"""rdma-core's own connection manager tests, from Debian's python3-pyverbs."""

import pytest

from programs import unpack_rdma_core_tests

# The suite finds a device's netdev in sysfs, where software devices have none, and skips.
RUNNER = """
import sys, unittest
from tests import base, test_rdmacm

def describe_port(self, device, port, gid):
    self.args.append([device, port, gid, *self.get_ip_mac_address("net0")])

base.RDMATestCase._get_ip_mac = describe_port
base.RDMATestCase.ZERO_GID = None  # it would take siw's GID for an empty entry
base.parser.parse_args()
case = test_rdmacm.CMTestCase(f"test_rdmacm_{sys.argv[1]}")
result = unittest.TextTestRunner().run(case)
print(f"ran {result.testsRun}, skipped {result.skipped}, passed {result.wasSuccessful()}")
"""


@pytest.fixture
def run_case(guest, device, services):
    (guest.share / "runner.py").write_text(RUNNER)
    guest.check(f"""[ -d suite ] && exit
        {unpack_rdma_core_tests(services)}
        ip route add 224.0.0.0/4 dev net0""")
    ipv4_gid = 1 if device == "rxe0" else 0
    return lambda name: guest.check(f"PYTHONPATH=suite:suite/tests python3 share/runner.py"
                                    f" --dev {device} --gid {ipv4_gid} {name}")


@pytest.mark.parametrize("name", ["sync_traffic", "async_reject_traffic", "async_read",
                                  "async_write"])
def test_on_both_transports(run_case, name):
    assert "ran 1, skipped [], passed True" in run_case(name)


@pytest.mark.devices("rxe")
@pytest.mark.parametrize("name", [
    "async_traffic", "async_traffic_external_qp", "async_udp_traffic", "async_multicast_traffic",
    "async_ex_multicast_traffic", "async_ex_leave_multicast_traffic"])
def test_on_roce(run_case, name):
    assert "ran 1, skipped [], passed True" in run_case(name)
