# SPDX-License-Identifier: GPL-2.0
"""Ways to run the two sides of a cmxx transfer in one guest."""

import itertools
import re
from dataclasses import dataclass

from rig.guest import Guest

TIMEOUT = 60
# The subcommands of the side that has the data and of the side that gets it.
OPERATIONS = {"send": ("send", "receive"), "write": ("write", "respond"),
              "read": ("respond", "read")}
# Over the ring's size, and a multiple of no chunk's.
SAMPLE = "/run/sample"
SAMPLE_SIZE = 4_600_001

_NUMBERS = itertools.count(20000)
# A busy host must not make a side look silent. Tests of silence choose their own time.
_PATIENT = "--timeout 50"


def complaint(result, status=1):
    """The one line with which a side failed."""
    assert result.status == status, result.output
    lines = result.output.splitlines()
    assert [line for line in lines if line.startswith("cmxx: ")] == lines[-1:], result.output
    return lines[-1]


def checksum_in(output):
    return re.search(r"xxh3 (\w{16})", output)[1]


def _with(arguments, options):
    """The arguments may end in a pipe, so the options go right after the subcommand."""
    job, _, rest = arguments.partition(" ")
    return f"{job} {options} {rest}"


@dataclass
class Sides:
    """Each test has a directory and a port of its own."""

    guest: Guest

    def __post_init__(self):
        self.port = next(_NUMBERS)
        self.directory = f"/run/transfer-{self.port}"
        self.guest.check(f"""mkdir {self.directory}
            [ -e {SAMPLE} ] || head -c {SAMPLE_SIZE} /dev/urandom >{SAMPLE}""")

    def shell(self, script):
        return self.guest.check(f"cd {self.directory}; {script}", TIMEOUT)

    def start(self, arguments, before=""):
        """`before` may end in a pipe or a variable. Without it the job is cmxx itself."""
        command = arguments if "--timeout" in arguments else _with(arguments, _PATIENT)
        return self.guest.start(f"set -o pipefail; cd {self.directory}; "
                                f"{before or 'exec'} cmxx {command}")

    def listen(self, arguments, before=""):
        job = self.start(_with(arguments, f"--listen-port {self.port}"), before)
        job.await_output("listening on", TIMEOUT)
        return job

    def connect(self, arguments, before="", to="$ADDRESS"):
        options = f"--listen-port {self.port} --server-addr {to}"
        return self.start(_with(arguments, options), before)

    def describe(self, arguments, local, remote, resource="memory"):
        """Returns once the side has written its files."""
        job = self.start(_with(
            arguments, f"--local-descriptor-path {local} --remote-descriptor-path {remote} "
                       f"--remote-resource-descriptor-path {resource}"))
        job.await_output("give the peer", TIMEOUT)
        return job

    def pair(self, source, sink, way="manager"):
        """Starts both, and returns their jobs in that order. A responder or receiver listens."""
        if way == "descriptors":
            return self.describe(source, "a", "b"), self.describe(sink, "b", "a")
        if source.startswith("respond"):
            return self.listen(source), self.connect(sink)
        listener = self.listen(sink)
        return self.connect(source), listener

    def transfer(self, source, sink, way="manager"):
        """Runs both to a good end, and returns what each printed."""
        return [job.check(TIMEOUT) for job in self.pair(source, sink, way)]

    def stalled(self, way="manager", options=""):
        """A transfer to `copy`, which exists, that has begun and whose input gives no more."""
        self.shell("echo precious >copy; mkfifo input")
        feeder = self.guest.start(f"""exec >{self.directory}/input
            head -c 200000 {SAMPLE}; echo fed >&2; sleep 1000""")
        jobs = self.pair(f"send --file input {options}", f"receive --output copy {options}", way)
        feeder.await_output("fed", TIMEOUT)
        return jobs

    def assert_copy_survived(self):
        assert self.shell("cat copy; ls -A").split() == ["precious", "copy", "input"]


def cause(job):
    return complaint(job.wait(TIMEOUT))


def copy_file(sides, operation, way, options="", file=SAMPLE):
    source, sink = OPERATIONS[operation]
    gave, got = sides.transfer(f"{source} --file {file} {options}",
                               f"{sink} --output copy {options}", way)
    assert checksum_in(gave) == checksum_in(got)
    assert sides.shell(f"cmp {file} copy; rm copy; ls -A") == ""
    return got
