# SPDX-License-Identifier: GPL-2.0
"""How the benchmark's figures are taken. Every function runs the same commands on either stack."""

import json
import re
import shlex
import signal
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from .guest import Guest
from .host import BUILD, RigError

TIMEOUT = 1800
CONNECTION_MADS = ("req", "rep", "rtu", "dreq", "drep")
DATAGRAM_MADS = ("sidr_req", "sidr_rep")
NEIGHBOUR, NEIGHBOUR_MAC = "203.0.113.2", "02:00:00:00:01:02"

# In a counted guest: the instructions run so far, which is the clock less the time spent idle.
# Linux 7.3 does not give that precisely. There it is the tasks' time, without interrupts when idle.
_BUSY = """busy() {
    awk '/^now at/ { now = $3 } /idle_sleeptime/ { printf "%.0f\\n", now - $3; exit }
        /^cpu0 / { print $8 }' /proc/timer_list /proc/schedstat
}
"""


class Skipped(Exception):
    """The row cannot run here, for the reason given."""


@dataclass(frozen=True)
class Figure:
    value: float
    details: dict[str, Any] = field(default_factory=dict)
    note: str = ""
    timed_out: int = 0  # connections that a storm never made; finishing would have taken longer
    own_target: tuple[str, bool] | None = None  # for work with another rival than Linux; if met


# Takes one guest, or a client and a server.
Measure = Callable[..., Figure]


def warm_up(guest: Guest) -> None:
    """Reads the programs once, so that no row waits for the host's files."""
    guest.check("""for name in cmxx awk sleep sh ip; do
            program=$(command -v $name); cat $program $(ldd $program | grep -o '/[^ ]*') >/dev/null
        done
        cmxx bench --count 10 --warmup 0 --timeout 100000""")


def _counters(guest: Guest) -> dict[str, int]:
    # The kernel caches rxe's own counters for some milliseconds.
    listing = guest.check("""sleep 0.1; cd /sys/class/infiniband/[!s]*/ports/1
        grep -s . cm_*/* hw_counters/{sent,rcvd}_pkts || true""")
    counters = {name: int(count) for name, count in (line.split(":") for line in listing.split())}
    if "hw_counters/sent_pkts" in counters:
        counters["sent"] = counters.pop("hw_counters/sent_pkts")
        counters["received"] = counters.pop("hw_counters/rcvd_pkts")
    else:
        # A port's own counters leave out what the card loops back, and it loops back all of these.
        card = guest.model.counters()
        counters["sent"] = counters["received"] = card["packets.cm"]
        counters["path_queries"] = card["sa_queries.PathRecord"]
    return counters


@contextmanager
def counting_mads(guest: Guest) -> Iterator[dict[str, int]]:
    """The dictionary is filled at the end, with the counters that moved."""
    before = _counters(guest)
    moved: dict[str, int] = {}
    yield moved
    moved |= {name: count - before[name] for name, count in _counters(guest).items()
              if count != before[name]}


def require_mads(moved: dict[str, int], lives: int, sent: tuple[str, ...],
                 received: tuple[str, ...]) -> None:
    """The manager's counters must show each message, and the device's as many packets."""
    least = {f"cm_tx_msgs/{name}": lives for name in sent}
    least |= {f"cm_rx_msgs/{name}": lives for name in received}
    least |= {"sent": lives * len(sent), "received": lives * len(received)}
    for counter, count in least.items():
        if moved.get(counter, 0) < count:
            raise RigError(f"{counter} rose by {moved.get(counter, 0)} in {lives} lives, "
                           f"not by {count}")


def _counted_lives(guest: Guest, arguments: str, count: int) -> Figure:
    *lines, before, after = guest.check(f"""{_BUSY}
        cmxx bench --json --count {count} {arguments}
        busy; sleep 5; busy""", TIMEOUT).splitlines()
    report = json.loads("".join(lines))
    # The clock of a counted guest leaps when nothing runs, and then it counts no instructions.
    if report["cpu_idle_ns"]:
        raise RigError(f"the guest sat idle for {report['cpu_idle_ns'] / 1e6:.0f} ms of the run")
    each = report["elapsed_ns"] / count
    report["deferred_per_life"] = deferred = (int(after) - int(before)) / count
    # Teardown of idle connections would be charged to the timed ones.
    telling = deferred > 0.05 * each and not report["idle_connections"]
    return Figure(each, report, f"{deferred:,.0f} more a life ran after the end" * telling)


@dataclass(frozen=True)
class Lives:
    """Instructions for a life, at both ends."""

    arguments: str = ""
    count: int = 2000
    idle: int = 0
    warmup: int = 200
    mads: tuple[str, ...] = CONNECTION_MADS

    def __call__(self, guest: Guest) -> Figure:
        arguments = f"{self.arguments} --warmup {self.warmup}"
        if self.idle:
            arguments += f" --idle {self.idle}"
        with counting_mads(guest) as moved:
            figure = _counted_lives(guest, arguments, self.count)
        require_mads(moved, self.count + self.idle + self.warmup, self.mads, self.mads)
        figure.details["counters"] = moved
        return figure


def memory(connections: int) -> Measure:
    def measure(guest: Guest) -> Figure:
        report = Lives(count=1, idle=connections, warmup=0)(guest).details
        return Figure(report["kernel_bytes_per_end"], report)
    return measure


def probe(arguments: str, per: int = 1) -> Measure:
    """Mean instructions for one operation. A wait would count, at a thousand a microsecond."""
    def measure(guest: Guest) -> Figure:
        report = json.loads(guest.check(f"cmxx bench probe {arguments} --json", TIMEOUT))
        return Figure(report["time"]["mean_ns"] / per, report)
    return measure


def within(setup: str, inner: Measure, undo: str) -> Measure:
    def measure(guest: Guest) -> Figure:
        guest.check(setup)
        try:
            return inner(guest)
        finally:
            guest.check(undo)
    return measure


def median_of(runs: int, inner: Measure) -> Measure:
    """For work whose time comes in steps of a time-out, so that one run says little."""
    def measure(*guests: Guest) -> Figure:
        figures = [inner(*guests) for _ in range(runs)]
        middle = sorted(figures, key=lambda figure: figure.value)[runs // 2]
        return replace(middle, note="runs: " + " ".join(f"{f.value:.2f}" for f in figures),
                       timed_out=max(figure.timed_out for figure in figures))
    return measure


def with_all_ports(inner: Measure) -> Measure:
    """The default range has ephemeral ports for only 28,232 connections to one server."""
    ports = "/proc/sys/net/ipv4/ip_local_port_range"
    return within(f"cat {ports} >usual-ports; echo 1024 65535 >{ports}", inner,
                  f"cat usual-ports >{ports}")


def with_neighbour(inner: Measure) -> Measure:
    """Adds an RDMA device whose link leads to a network namespace that answers ARP in 20 µs.

    An instant answer would arrive before ib_core waits for it, and cost the whole timeout.
    """
    return within(f"""ip netns add far
        ip link add near type veth peer name far address {NEIGHBOUR_MAC} netns far
        ip address add 203.0.113.1/24 dev near; ip link set near up
        ip -n far address add {NEIGHBOUR}/24 dev far; ip -n far link set far up
        tc -n far qdisc add dev far root netem delay 20us
        rdma link add rxe1 type rxe netdev near; sleep 2""", inner,
                  "rdma link delete rxe1; ip link delete near; ip netns delete far")


def neighbour_events(among: int, updates: int = 400) -> Measure:
    """The entry changes state and keeps its MAC, as entries do all day. `ip` is counted too."""
    entry = f"neighbour replace {NEIGHBOUR} lladdr {NEIGHBOUR_MAC} dev near nud"
    # The probe's own time would include what `ip` waits for the host's files.
    command = shlex.quote(f"{_BUSY} busy; ip -batch updates || exit; busy")

    def measure(guest: Guest) -> Figure:
        before, after, *_ = guest.check(f"""
            printf '{entry} stale\\n{entry} reachable\\n%.0s' $(seq {updates // 2}) >updates
            cmxx bench probe command --server-addr {NEIGHBOUR} --among {among} --count 1 \\
                --prepare 'head -2 updates | ip -batch -' --command {command}""", TIMEOUT).split()
        return Figure((int(after) - int(before)) / updates)
    return with_neighbour(measure)


def instructions_of(guest: Guest, command: str) -> int:
    """Everything that the guest runs meanwhile. Time spent waiting does not count."""
    before, after = guest.check(f"{_BUSY} busy; {{ {command}; }} >output; busy", TIMEOUT).split()
    return int(after) - int(before)


def kernel_lives(in_flight: int, count: int) -> Measure:
    """The module runs its lives while it loads. Loading it for none shows what the rest costs."""
    def measure(guest: Guest) -> Figure:
        module = BUILD / guest.check("uname -r").strip() / "kunit/bench/cm_bench.ko"
        if not module.exists():
            raise Skipped(f"{module.name} is not built")

        def run(lives: int) -> int:
            return instructions_of(guest, f"insmod {module} address=$ADDRESS lives={lives} "
                                          f"in_flight={in_flight}; rmmod {module.stem}")

        run(100)  # warms the caches
        with counting_mads(guest) as moved:
            total = run(count) - run(0)
        require_mads(moved, count, CONNECTION_MADS, CONNECTION_MADS)
        return Figure(total / count, {"counters": moved})
    return measure


def cmtime(connections: int) -> Measure:
    def measure(guest: Guest) -> Figure:
        command = f"ulimit -n 65536; cmtime -c {connections} -p 7471"
        server = guest.start(f"{command} -b $ADDRESS")
        try:
            guest.await_listener(7471)
            with counting_mads(guest) as moved:
                total = instructions_of(guest, f"{command} -s $ADDRESS")
        finally:
            server.stop()
        require_mads(moved, connections, CONNECTION_MADS, CONNECTION_MADS)
        return Figure(total / connections, {"output": guest.check("cat output"), "counters": moved})
    return measure


def nvme_connect(queues: int, rounds: int = 9) -> Measure:
    """Milliseconds that a controller takes to connect its I/O queues, by the kernel's log.

    The whole command includes a modprobe, whose wait for the host's files makes the clock leap.
    """
    target = """modprobe -a nvmet-rdma nvme-rdma; cd /sys/kernel/config/nvmet
        mkdir subsystems/bench ports/1; echo 1 >subsystems/bench/attr_allow_any_host; cd ports/1
        echo rdma >addr_trtype; echo ipv4 >addr_adrfam
        echo $ADDRESS >addr_traddr; echo 4420 >addr_trsvcid
        ln -s /sys/kernel/config/nvmet/subsystems/bench subsystems/"""
    connect = f"""options=transport=rdma,traddr=$ADDRESS,trsvcid=4420,nqn=bench,queue_size=16
        echo $options,nr_io_queues={queues // 2},nr_write_queues={queues // 2} >/dev/nvme-fabrics
        cd /sys/class/nvme/nvme*; [ $(<queue_count) = {queues + 1} ]; echo 1 >delete_controller
        dmesg | grep -E 'I/O queues|new ctrl' | tail -2"""

    def measure(guest: Guest) -> Figure:
        start, end = re.findall(r"^\[ *([\d.]+)", guest.check(connect, TIMEOUT), re.MULTILINE)
        return Figure((float(end) - float(start)) * 1e3)
    return within(target, median_of(rounds, measure), """cd /sys/kernel/config/nvmet
        rm ports/1/subsystems/bench; rmdir ports/1 subsystems/bench""")


def throughput(pairs: int, count: int) -> Measure:
    """Lives a second, with several process pairs at work together."""
    def measure(guest: Guest) -> Figure:
        with counting_mads(guest) as moved:
            jobs = [guest.start(f"cmxx bench --json --in-flight 32 --count {count} --port {port}")
                    for port in range(13579, 13579 + pairs)]
            reports = [json.loads(job.check(TIMEOUT)) for job in jobs]
        require_mads(moved, pairs * count, CONNECTION_MADS, CONNECTION_MADS)
        slowest = max(report["elapsed_ns"] for report in reports)
        return Figure(pairs * count / slowest * 1e9, {"pairs": reports, "counters": moved},
                      "parallel emulation varies severalfold from run to run")
    return measure


def lock_waits(pairs: int, count: int) -> Measure:
    """Waits for any lock in a thousand lives, and the functions that waited most."""
    event = "/sys/kernel/tracing/events/lock/contention_begin"
    trigger = "hist:keys=stacktrace:size=8192"
    locks = re.compile(r"_lock|lock_|rwsem|trace_")

    def measure(guest: Guest) -> Figure:
        throughput(pairs, count)(guest)
        waiters: Counter[str] = Counter()
        for stack, hits in re.findall(r"\{ \w+:\n(.*?)\} hitcount: +(\d+)",
                                      guest.check(f"c++filt -p <{event}/hist"), re.DOTALL):
            callers = (name for name in re.findall(r"(\S.*)\+0x", stack) if not locks.search(name))
            waiters[next(callers, "unknown")] += int(hits)
        return Figure(waiters.total() * 1000 / (pairs * count), dict(waiters.most_common()),
                      ", ".join(f"{hits} in {name}" for name, hits in waiters.most_common(5)))
    return within(f"""[ -e {event} ] || mount -t tracefs none /sys/kernel/tracing
        echo {trigger} >{event}/trigger""", measure, f"echo '!{trigger}' >{event}/trigger")


@contextmanager
def _losing(guest: Guest, percent: float) -> Iterator[None]:
    if percent:
        guest.check(f"tc qdisc add dev net0 root netem loss {percent}% limit 100000")
    try:
        yield
    finally:
        if percent:
            guest.check("tc qdisc delete dev net0 root")


def storm(count: int, server_arguments: str = "", loss_percent: float = 0) -> Measure:
    """The client's seconds from creating the ids to destroying them."""
    def measure(client: Guest, server: Guest) -> Figure:
        command = f"cmxx bench --json --server-addr {server.address} --warmup 0"
        listener = server.start(f"exec cmxx bench --listen {server_arguments}")
        try:
            listener.await_output("listening")
            client.check(f"{command} --count 50")  # fills the neighbour caches
            with (counting_mads(client) as at_client, counting_mads(server) as at_server,
                  _losing(client, loss_percent), _losing(server, loss_percent)):
                result = client.run(f"{command} --storm --count {count}", TIMEOUT)
        finally:
            tally = listener.stop(signal.SIGTERM).output
        # Linux's client can run out of retries against a short backlog. That is a result too.
        text, _, complaint = result.output.partition("cmxx: ")
        if result.status and "unreachable: Connection timed out" not in complaint:
            raise RigError(f"the client exited with {result.status}: {complaint.strip()}")
        report = json.loads(text)
        require_mads(at_client, report["completed"], ("req", "rtu", "dreq"), ("rep", "drep"))
        return Figure(report["elapsed_ns"] / 1e9, report | {
            "counters": at_client, "server_counters": at_server, "server_output": tally},
            timed_out=report["failed"])
    return measure
