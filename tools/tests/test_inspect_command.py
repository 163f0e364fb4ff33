# SPDX-License-Identifier: GPL-2.0
"""What list, why and stats make of arguments and of made-up records, without a guest."""

import json
import os
import pty
import re
import shlex
import signal
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from rig import modules
from rig.host import PROJECT

HOSTILE_PID, LOOK_UP_PID = 456, 457


@pytest.fixture(scope="module")
def run():
    program = modules.build_tools() / "cmxx-on-future-kernel"

    def run(arguments, stdout=subprocess.PIPE, restore_signals=True, **environment):
        return subprocess.run([program, *shlex.split(arguments)], env=environment, timeout=60,
                              stdout=stdout, stderr=subprocess.PIPE, encoding="utf-8",
                              restore_signals=restore_signals)
    return run


@pytest.fixture
def cmxx(run):
    def succeed(arguments, **options):
        done = run(arguments, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout
    return succeed


def enumerators(header, name):
    body = re.search(rf"enum class {name} : u8 {{(.*?)}};",
                     (PROJECT / "include/abi" / header).read_text(), re.DOTALL)[1]
    return re.findall(r"^ +(\w+),", body, re.MULTILINE)


def test_every_cause_has_its_name_and_words(cmxx):
    causes = enumerators("causes.hpp", "Cause")
    unknown, *known = json.loads(cmxx("why --pid 123 --json"))
    assert [each["cause"] for each in reversed(known)] == causes
    assert unknown["cause"] == f"cause_{len(causes)}"
    assert "too old" in unknown["message"]
    for each in known:
        assert re.fullmatch(r"[^{}]+[^.]", each["message"]) and each["remedy"].endswith(".")


@pytest.mark.parametrize("pid, unknown", [(HOSTILE_PID, [34, 36]), (LOOK_UP_PID, [6])])
def test_every_reason_has_its_own_words(cmxx, pid, unknown):
    failures = json.loads(cmxx(f"why --pid {pid} --json"))
    assert len({each["message"] for each in failures}) == len(failures) == unknown[-1]
    assert [each["status"] for each in failures if "unknown" in each["message"]] == unknown


def test_why_in_words(cmxx):
    heading, detail, remedy = cmxx("why --cause No-Answer").splitlines()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  "
                        "192.0.2.7:4420 gave no answer to 16 requests in 74 s", heading)
    assert detail == "    no_answer, client[123], at 192.0.2.1:40000 on rxe0/1"
    assert "UDP port 4791" in remedy


@pytest.mark.parametrize("arguments, causes", [
    ("--last 2", ["wrong_state", "call_failed"]),
    ("--since 90", ["call_failed"]),
    ("--since '2.5 Minutes ago'", ["wrong_state", "call_failed"]),
    ("--since 1h --cause no_route,no_memory --last 1", ["no_memory"]),
    ("--since 500ms", [])])
def test_why_filters(cmxx, arguments, causes):
    assert [each["cause"] for each in json.loads(cmxx(f"why --json {arguments}"))] == causes


def test_every_state_has_its_name(cmxx):
    phases = enumerators("inspection.hpp", "Phase")
    listed = sorted(json.loads(cmxx("list -4 --json")), key=lambda each: each["local_port"])
    assert [each["state"] for each in listed] == [
        *(phase.replace("_", "-") for phase in phases[1:]), f"state-{len(phases)}"]
    assert all(each["state"] in cmxx("list --help") for each in listed[:-1])


def test_list_in_columns(cmxx):
    heading, row = cmxx("list -l").splitlines()
    assert dict(zip(heading.split(), row.split())) == {
        "STATE": "listening", "SPACE": "tcp", "LOCAL": "192.0.2.1:40006", "PEER": "192.0.2.7:4420",
        "DEVICE": "rxe0/1", "AGE": "6s", "RETRIES": "15", "BACKLOG": "-", "PROCESS": "client[123]"}
    assert heading.index("PROCESS") == row.index("client")


@pytest.mark.parametrize("arguments, count", [
    ("", 19), ("-4", 18), ("-6", 1), ("-4 -6", 19),
    ("--listening", 1), ("--state LISTEN,Estab", 3), ("-l -s device_removed", 2),
    ("--state connecting", 10), ("--state established -4", 1),
    ("--port 4420", 18), ("--port :7000 --port 40001", 2), ("--port 1", 0),
    ("--address 192.0.2.7", 18), ("--local 192.0.2.7", 0), ("--peer 192.0.2.7:4420", 18),
    ("--peer 192.0.2.6/31", 18), ("--peer 192.0.2.4/31", 0), ("--address 0.0.0.0/0", 18),
    ("--local '*:40002'", 1), ("--local [2001:DB8::1]:7000", 1), ("--local [2001:db8::1]:7001", 0),
    ("--peer fe80::9", 1), ("--peer fe80::9%eth1", 0), ("--peer 192.0.2.7%eth1", 18),
    ("--address ::/0", 1), ("--address ::ffff:192.0.2.7", 18),
    ("--address 2001:db8::/32", 1), ("--src [2001:db8::]/32:7000", 1),
    ("--device RXE0", 18), ("--device rxe0/2", 0), ("--device eth1", 18),
    ("--process CLIENT", 18), ("--pid 456", 1), ("--process 'client[123]'", 18),
    ("--user root", 18), ("--user 65534", 1)])
def test_list_filters(cmxx, arguments, count):
    assert len(cmxx(f"list -H {arguments}").splitlines()) == count


@pytest.mark.parametrize("arguments, cause", [
    ("list --state open", "no state is called 'open'"),
    ("list --address 192.0.2", "'192.0.2' is not an IP address"),
    ("list --address storage", "'storage' is not an IP address"),
    ("list --address 192.0.2.0/33", "a length from 0 to 32"),
    ("list --address [::1]:http", "'http' is not a port"),
    ("list --port 65536", "is not a port from 0 to 65535"),
    ("list --user no-such-user", "is not a user's name"),
    ("list --process ''", "is empty"),
    ("why --cause gremlins", "no cause is called 'gremlins'"),
    ("why --since 18:00", "is not a length of time"),
    ("why --since=-5m", "is not a length of time"),
    ("why --last 0", "is not a whole number from 1"),
    ("stats --watch 0", "is not a length of time"),
    ("stats --count 2", "requires --watch"),
    ("stats --prometheus --json", "excludes")])
def test_wrong_arguments(run, arguments, cause):
    done = run(arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_version(cmxx):
    version = cmxx("--version").removeprefix("cmxx ").strip()
    assert f'CMXX_VERSION "{version}"' in (PROJECT / "include/cm/version.h").read_text()


def test_short_record_has_zeros_for_the_rest(cmxx):
    [short] = json.loads(cmxx("list -6 --json"))
    assert (short["local_port"], short["age_seconds"]) == (7000, 0)


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("command", ["list", "why"])
def test_hostile_names(cmxx, command, locale):
    words = cmxx(f"{command} --pid {HOSTILE_PID}", LC_ALL=locale)
    assert r'\x1b[2J\x0a"{}\\xff\xc2\x9b[456]' in words
    text = cmxx(f"{command} --pid {HOSTILE_PID} --json", LC_ALL=locale)
    assert json.loads(text)[0]["process"] == '\x1b[2J\n"{}\\\ufffd\x9b'
    assert re.fullmatch(r"[ -~\n]+", words + text)


def test_watch_gives_rates_since_the_report_before(cmxx):
    first, second = (json.loads(line)["transports"]["roce"]
                     for line in cmxx("stats --watch 1ms --count 2 --json").splitlines())
    assert [each["connects"] for each in (first, second)] == [100, 200]
    assert [each["per_second"]["connects"] for each in (first, second)] == [10, 50]
    assert second["failures"] == {"peer_has_no_listener": 3}
    assert second["per_second"]["failures"] == {}
    assert [[each["connect_time"][f"p{n}_seconds"] for n in (50, 90, 99)]
            for each in (first, second)] == [[64e-6, 256e-6, None], [1024e-6, 1024e-6, None]]
    assert "50% <= 1024 us" in cmxx("stats --watch 1ms --count 2")


def test_stats_in_words(cmxx):
    words = cmxx("stats --watch --count 1")
    assert re.search(r"reject received: invalid_service_id +3 +0.30\n", words)
    assert "mean 10 ms, 50% <= 64 us, 90% <= 256 us, 99% > 67 s" in words


def test_prometheus(cmxx):
    families = list(text_string_to_metric_families(cmxx("stats --prometheus")))
    assert {family.type for family in families} == {"counter", "histogram"}
    samples = [(each.name, *each.labels.values(), each.value)
               for family in families for each in family.samples]
    assert len({sample[:-1] for sample in samples}) == len(samples)
    assert set(samples) >= {
        ("cmxx_connects_total", "roce", 100),
        ("cmxx_rejects_received_total", "roce", "invalid_service_id", 3),
        ("cmxx_failures_total", "roce", "no_route", 0),
        ("cmxx_connect_duration_seconds_bucket", "roce", "0.000256", 95),
        ("cmxx_connect_duration_seconds_bucket", "roce", "+Inf", 100),
        ("cmxx_connect_duration_seconds_count", "roce", 100)}


@pytest.mark.parametrize("arguments, environment, coloured", [
    ("list -l", {}, True), ("why -n 1", {}, True), ("list -l --json", {}, False),
    ("list -l", {"NO_COLOR": "1"}, False), ("list -l", {"TERM": "dumb"}, False)])
def test_colour_on_a_terminal(cmxx, arguments, environment, coloured):
    ours, theirs = pty.openpty()
    with open(ours, "rb", 0) as screen, open(theirs) as terminal:
        cmxx(arguments, stdout=terminal, **environment)
        assert (b"\x1b[" in screen.read(4096)) == coloured


@pytest.mark.parametrize("command", ["status", "list", "why", "stats --watch"])
def test_output_that_cannot_be_written(run, command):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as closed, open("/dev/full", "w") as full:
        # Python ignores SIGPIPE, as systemd's services do.
        done = run(command, stdout=closed, restore_signals=False)
        assert (done.returncode, done.stderr) == (-signal.SIGPIPE, "")
        done = run(command, stdout=full)
        assert done.returncode == 1 and "No space left on device" in done.stderr
