# SPDX-License-Identifier: GPL-2.0
"""Ways to stage connections and failures in a guest, and to ask cmxx about them."""

import json
import re
from dataclasses import dataclass, field

ROCE, IWARP = "192.0.2.1", "198.51.100.1"
SILENT = "192.0.2.9"  # on rxe0's link, where nothing answers
NOBODY = 65534


def as_user(uid):
    return f"setpriv --reuid {uid} --regid {uid} --clear-groups"


def ask(guest, arguments, prefix=""):
    return json.loads(guest.check(f"{prefix} cmxx {arguments} --json"))


def ask_until(guest, arguments, condition):
    """Some things happen with no event to wait for. Returns the last answer in any case."""
    for _ in range(40):
        if condition(answer := ask(guest, arguments)):
            break
    return answer


def findings(guest, prefix=""):
    """The worst severity of each finding of `cmxx status`. Its exit status must agree."""
    done = guest.run(f"{prefix} cmxx status --json 2>/dev/null")
    found = {each["finding"]: each["severity"]
             for each in reversed(json.loads(done.output)["findings"])}
    assert done.status == (3 if "problem" in found.values() else 0)
    return found


def stage(guest, steps, prefix=""):
    """Runs tools/cmxx/tests/steps.cpp. Returns its pid, and its ids last until the test ends."""
    job = guest.start(f"exec {prefix} cmxx-steps {steps} hold")
    job.await_output("holding")
    return int(re.search(r"holding (\d+)", job.output)[1])


def listen(address, port, backlog=8):
    return f"tcp bind {address} {port} listen {backlog}"


def connect(address, port, before=""):
    return f"tcp resolve {address} {port} route {'qp' * (address == IWARP)} {before} connect"


def offer(address, port):
    """Id 0 listens, 1 has connected, and 2 is its request."""
    return f"{listen(address, port)} {connect(address, port)} use 0 event"


def establish(address, port):
    if address == IWARP:
        return f"{offer(address, port)} qp accept event use 1 event"
    return f"{offer(address, port)} accept use 1 event establish use 2 event"


def spare_interface(kind="dummy", device=None, mtu=1500):
    """It is called spare, has 203.0.113.1, and takes its device with it when it goes."""
    return f"""modprobe {kind}; ip link add spare mtu {mtu} type {kind} \\
            {'peer far; ip link set far up' * (kind == 'veth')}
        ip link set spare up; ip address add 203.0.113.1/24 dev spare
        {f'rdma link add spare0 type {device} netdev spare' * bool(device)}"""


REMOVE_SPARE = """[ ! -e /sys/class/net/spare ] || ip link delete spare
    while [ -e /sys/class/infiniband/spare0 ]; do sleep 0.1; done"""


@dataclass(frozen=True)
class Case:
    """`causes` has a pattern for the sentence of each, and `remedies` words of some remedies.

    PORT stands for the test's port.
    """

    steps: str
    causes: dict
    setup: str = ""
    prefix: str = ""
    remedies: dict = field(default_factory=dict)

    def start(self, guest, port):
        if self.setup:
            guest.check(self.setup)
        return stage(guest, self.steps.replace("PORT", str(port)), self.prefix)

    def verify(self, guest, pid, port):
        def own(failures):
            return [each for each in failures
                    if each["pid"] == pid or not each["process"] and each["local_port"] == port]

        found = own(ask_until(guest, "why", lambda failures: {
            each["cause"] for each in own(failures)} >= self.causes.keys()))
        said = [(each["cause"], each["message"]) for each in found]
        assert {cause for cause, _ in said} == self.causes.keys(), said
        for cause, message in said:
            assert re.fullmatch(self.causes[cause].replace("PORT", str(port)), message), said
        remedies = {each["cause"]: each["remedy"] for each in found}
        for cause, words in self.remedies.items():
            assert re.search(words, remedies[cause]), remedies
