# SPDX-License-Identifier: GPL-2.0
"""Connection lives beside checked NVMe-oF traffic, over a lossy link that flaps.

A bridge joins two RoCE devices of one guest. Each round loses packets at its own rate, cuts one
end off until NVMe has noticed, and samples the kernel's memory. The seed picks the rates, the
ends, the windows and the disk's traffic. It does not pick the packets that are lost.
"""

import argparse
import json
import random
import re
import signal
import time
from collections import Counter
from collections.abc import Callable

from . import memory, modules, nvme, packages
from .guest import DEFAULT_TIMEOUT, Guest
from .host import RigError, run_main, say
from .machine import Machine, boot
from .tally import Tally

LIVES_IN_A_ROUND = 100_000
# A byte for each of a million lives. The smallest allocation takes 8.
TOLERANCE = 1_000_000
# What the listeners and NVMe's queues may hold while no life is under way.
_OBJECTS_AT_REST = 16
_COUNTERS = "/sys/class/infiniband/rxe*/ports/1"
_CM_RETRIES = f"{_COUNTERS}/cm_tx_retries/*"
_CM_REQUESTS = "/sys/class/infiniband/rxe_near/ports/1/cm_tx_msgs/req"
_RC_RETRIES = f"{_COUNTERS}/hw_counters/completer_retry_err"
_NVME_STATE = "/sys/class/nvme/nvme*/state"
_TIMEOUT = 600

_CLIENT, _SERVER = "203.0.113.1", "203.0.113.2"
_ENDS = ("near", "far")
# rxe works in the first network namespace alone. Both addresses are local there, but an id that
# is bound to one end routes through that end. A flap is the switch's doing, since rxe stops its
# management QP for good when its own interface is taken down.
_LINK = f"""rdma link delete rxe0
    sysctl -q net.ipv4.conf.all.accept_local=1 net.ipv4.conf.all.arp_ignore=1
    ip netns add switch; ip -n switch link add bridge0 up type bridge
    for end in near far; do
        ip link add $end up type veth peer $end netns switch
        ip -n switch link set $end master bridge0 up
        rdma link add rxe_$end type rxe netdev $end
    done
    ip address add {_CLIENT}/24 dev near; ip address add {_SERVER}/24 dev far"""


class Soak:
    def __init__(self, guest: Guest, seed: int) -> None:
        self.guest, self.dice = guest, random.Random(seed)
        self.counts: Counter[str] = Counter()
        self.samples: list[memory.Usage] = []

        guest.check(f"{_LINK}\n{packages.add_services()}")
        self.listener = guest.start(f"exec cmxx bench --listen --address {_SERVER}")
        self.export = nvme.Export(guest, _SERVER, 4420)
        self.export.open()
        disk = self.export.connect(guest, f"--host-traddr {_CLIENT} --keep-alive-tmo 2"
                                          " --reconnect-delay 1 --ctrl-loss-tmo -1")
        self.disk = guest.start(f"exec limits-test disk {disk} {seed}")
        self.listener.await_output("listening")

    def warm_up(self) -> None:
        """Lets the kernel make what it makes only once, before the first sample."""
        self._lose_packets(percent=0)
        self.guest.check(f"{self._lives(50)} --qp; {self._lives(200)}")
        self._sample()

    def run_round(self, lives: int) -> None:
        goal = self.counts["lives"] + lives
        self._lose_packets(percent=self.dice.uniform(0.5, 1.5))
        self._flap(self.dice.choice(_ENDS))
        self._live_through_loss(max(goal - self.counts["lives"], lives // 2))
        self._sample()

    def finish(self) -> None:
        """Reads the whole disk back, and ends everything. No id or connection may stay."""
        self._lose_packets(percent=0)
        self.disk.stop(signal.SIGTERM)
        self.counts["blocks checked"] = int(self.disk.check().split()[-1])
        self.export.close(self.guest)
        self.listener.stop(signal.SIGTERM)
        memory.await_our_objects(self.guest, at_most=0)

    def _lose_packets(self, percent: float) -> None:
        self.guest.check("\n".join(
            f"tc qdisc replace dev {end} root netem limit 100000 loss {percent:.2f}%"
            for end in _ENDS))

    def _lives(self, count: int) -> str:
        return (f"cmxx bench --json --address {_CLIENT} --server-addr {_SERVER} --warmup 0"
                f" --count {count} --in-flight {self.dice.randint(48, 128)}")

    def _tally_lives(self, output: str) -> None:
        for text in re.findall(r"^\{$.*?^\}$", output, re.M | re.S):
            report = json.loads(text)
            self.counts.update({"lives": report["completed"], "failed": report["failed"]})

    def _count(self, files: str) -> int:
        return sum(map(int, self.guest.check(f"cat {files}").split()))

    def _flap(self, end: str) -> None:
        requests = self._count(_CM_REQUESTS) + self.dice.randint(20, 200)
        lives = self.guest.start(f"""until [ -e enough ]; do
                {self._lives(500)} {self.dice.choice(["", "--qp"])} || sleep 0.5
            done; rm enough""")
        self.guest.check(f"""until (($(<{_CM_REQUESTS}) > {requests})); do sleep 0.02; done
            ip -n switch link set {end} down""")
        retries = self._count(_CM_RETRIES)
        self.guest.eventually(f"grep -vx live {_NVME_STATE}")
        # Lives meet the dead link too: they repeat their messages, or find no route and fail.
        self._await("the flap has hit no life",
                    lambda: "cmxx: " in lives.output or self._count(_CM_RETRIES) > retries)
        self.guest.check(f"ip -n switch link set {end} up; touch enough")
        self._tally_lives(lives.check(_TIMEOUT))
        self.guest.eventually(f"grep -x live {_NVME_STATE}")
        reported = self.disk.output
        self._await("the disk's traffic has not resumed", lambda: self.disk.output != reported)
        self.counts["flaps"] += 1

    def _live_through_loss(self, lives: int) -> None:
        """Loss alone may end no life."""
        cm_retries, rc_retries = self._count(_CM_RETRIES), self._count(_RC_RETRIES)
        self._tally_lives(self.guest.check(self._lives(lives), _TIMEOUT))
        # These lives have no queue pairs, so NVMe's are the only ones that can repeat a packet.
        self._await("loss has not hit NVMe", lambda: self._count(_RC_RETRIES) > rc_retries)
        self.counts["NVMe retransmissions under loss"] += self._count(_RC_RETRIES) - rc_retries
        self.counts["CM retransmissions under loss"] += self._count(_CM_RETRIES) - cm_retries

    def _await(self, complaint: str, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + DEFAULT_TIMEOUT
        while not condition():
            if self.disk.status is not None:
                self.disk.check()
            if time.monotonic() > deadline:
                raise RigError(complaint)
            time.sleep(0.1)

    def _sample(self) -> None:
        self.guest.send(job=self.disk.number, signal=signal.SIGSTOP)
        memory.await_our_objects(self.guest, at_most=_OBJECTS_AT_REST)
        self.samples.append(memory.usage(self.guest))
        self.guest.send(job=self.disk.number, signal=signal.SIGCONT)

    @property
    def growth(self) -> int:
        return self.samples[-1].total - self.samples[0].total

    def verdicts(self, lives: int) -> dict[str, bool]:
        counts = self.counts
        recoveries = self.guest.check("dmesg").count("Successfully reconnected")
        return {
            f"{counts['lives']} lives, and {counts['failed']} more that a flap ended":
                counts["lives"] >= lives,
            f"{recoveries} NVMe recoveries for {counts['flaps']} flaps":
                recoveries >= counts["flaps"] > 0,
            **{f"{counts[what]} {what}": counts[what] > 0 for what in (
                "blocks checked", "CM retransmissions under loss",
                "NVMe retransmissions under loss")},
            f"kernel memory grew by {self.growth} bytes, of {TOLERANCE} allowed"
            f" ({self.samples[-1].growth_since(self.samples[0])})": self.growth <= TOLERANCE}


def run(lives: int, seed: int) -> dict[str, bool]:
    """What was found, and whether each is good. Whatever cannot go on raises RigError."""
    modules.build_tools()
    with boot(Machine(cpus=1, kernel_arguments=memory.KERNEL_ARGUMENTS)) as guest:
        soak = Soak(guest, seed)
        soak.warm_up()
        while (left := lives - soak.counts["lives"]) > 0:
            soak.run_round(min(left, LIVES_IN_A_ROUND))
            say(f"{soak.counts['lives']} lives; kernel memory {soak.growth // 1024:+} KiB")
        soak.finish()
        return soak.verdicts(lives)


def main() -> int:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--lives", type=int, default=1_000_000, help="default: a million")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 31))
    options = parser.parse_args()
    if options.lives < 1:
        parser.error("--lives must be at least 1")
    say(f"Soaking with --lives {options.lives} --seed {options.seed}")
    try:
        verdicts = run(options.lives, options.seed)
    except RigError as error:
        verdicts = {str(error): False}
    for finding, good in verdicts.items():
        print(f"{'ok    ' if good else 'FAILED'} {finding}")
    passed = sum(verdicts.values())
    tally = Tally(passed, len(verdicts) - passed)
    print(tally)
    return tally.exit_status


if __name__ == "__main__":
    run_main(main)
