# SPDX-License-Identifier: GPL-2.0
"""hermon-sim as a command. A shell, or a QEMU that never starts its CPU, stands in for a guest."""

import re
import signal
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from rig import Model, RigError, modules, qemu

pytestmark = pytest.mark.xdist_group("model-command")

IDLE = ["sh", "-c", "echo started; exec cat"]
MIB = 1 << 20


def paused_qemu():
    return [qemu.for_cards(), "-nodefaults", "-display", "none", "-S", "-monitor", "stdio"]


def simulate(*arguments, typed=""):
    return subprocess.run([modules.build_tools() / "hermon-sim", *arguments], input=typed,
                          text=True, capture_output=True, timeout=120)


def monitor(command, *qemu_arguments, options=()):
    done = simulate(*options, "--", *paused_qemu(), *qemu_arguments, typed=f"{command}\nquit\n")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@contextmanager
def running(command):
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        assert process.stdout.readline() == "started\n"
        yield process


@pytest.fixture
def model():
    with tempfile.TemporaryDirectory() as directory:
        yield Model(Path(directory), 1, Path(directory, "log"))


def test_stdio_and_the_exit_status_are_qemus():
    done = simulate("--", "sh", "-c", "cat; echo complaint >&2; exit 7", typed="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (7, "typed\n", "complaint\n")


@pytest.mark.parametrize("name", ["TERM", "KILL", "SEGV"])
def test_it_dies_of_the_same_signal(name):
    done = simulate("--", "sh", "-c", f"ulimit -c 0; kill -{name} $$")
    assert done.returncode == -signal.Signals[f"SIG{name}"]


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_ending_it_ends_qemu(model, sent):
    script = "trap 'echo asked to stop; exit 5' TERM; echo started; read -r line"
    with running(model.command([], ["bash", "-c", script])) as process:
        process.send_signal(sent)
        assert process.stdout.read() == "asked to stop\n"
        assert process.wait() == (5 if sent == signal.SIGTERM else -sent)
    assert model.control.exists() == (sent == signal.SIGKILL)
    with running(model.command([], IDLE)):  # it takes over whatever was left
        assert model.counters() == {}


def test_a_dropped_access_is_fatal():
    done = simulate("--", "sh", "-c", "echo 'warning: Blocked re-entrant IO' >&2; exec sleep 600")
    assert done.returncode == 1
    assert "QEMU has dropped an access" in done.stderr


@pytest.mark.parametrize("arguments, size", [
    ([], 128 * MIB),
    (["-m", "300"], 300 * MIB),
    (["--m", "1.5g"], 1536 * MIB),
    (["-m", "100001k"], 100008 << 10),
    (["-m", "slots=2,size=4G,maxmem=8G", "-M", "q35"], 4096 * MIB),
    (["-m", "64", "-m", "96M", "-name", "-m", "-accel", "tcg,tb-size=16"], 96 * MIB),
    (["-machine", "pc,accel=kvm:tcg,memory.size=200M"], 200 * MIB),
])
def test_memory_is_what_qemu_was_asked_for(arguments, size):
    assert f"base memory: {size}\n" in monitor("info memory_size_summary", *arguments)


@pytest.mark.parametrize("options, cards", [([], 1), (["--CARDS", "3"], 3)])
def test_the_cards_are_on_the_bus(options, cards):
    assert monitor("info qtree", options=options).count("dev: x-pci-proxy-dev") == cards


@pytest.mark.parametrize("arguments, status, cause", [
    ("", 2, "QEMU's command must follow --"),
    ("qemu-system-x86_64 -m 512", 2, "QEMU's command must follow --"),
    ("--cords 2 -- true", 2, "no option --cords"),
    ("--cards 0 -- true", 2, '--cards: "0" is not a number from 1 to 8'),
    ("--drop 5 -- true", 2, '--drop: "5" is not a number from 0 to 1'),
    ("--drop nan -- true", 2, '--drop: "nan" is not a number'),
    ("--delay 5 -- true", 2, '--delay: "5" is not a time'),
    ("--affect tcp -- true", 2, '"tcp" is none of smp, sa'),
    ("--link-down 3 -- true", 2, '"3" is not a number from 1 to 2'),
    ("--card 1 -- true", 2, "there is no card 1"),
    ("--cards 2 --card 0 --card 1 -- true", 2, "one line can name one card"),
    ("--catastrophic-error -- true", 2, "is for the control socket"),
    ("--fail-command REBOOT -- true", 2, 'no command "REBOOT"'),
    ("--fail-command NOP,twice -- true", 2, '"twice" is not status=N'),
    ("--log /dev/null/log -- true", 1, "cannot write /dev/null/log"),
    ("--pcap /dev/null/pcap -- true", 1, "cannot write /dev/null/pcap"),
    ("--fabric /dev/null/fabric -- true", 1, "cannot make the directory"),
    (f"--control {'x' * 200} -- true", 1, "too long for a socket"),
    ("-- true -m lots", 1, 'cannot read the memory size "lots"'),
    ("-- true -m", 1, "-m needs a value"),
    ("-- true -accel tcg,thread=multi", 1, "single-threaded TCG"),
    ("-- true -accel kvm", 1, "single-threaded TCG"),
    ("-- true -enable-kvm", 1, "single-threaded TCG"),
    ("-- true -machine memory-backend=mine", 1, "share the guest's memory"),
    ("-- no-such-qemu", 127, "cannot run no-such-qemu"),
], ids=lambda value: str(value)[:30])
def test_a_mistake_is_named(arguments, status, cause):
    done = simulate(*arguments.split())
    assert done.returncode == status
    assert re.fullmatch(f"hermon-sim: .*{re.escape(cause)}.*\n", done.stderr)


def test_the_control_socket_takes_either_case_and_survives_mistakes(model):
    with running(model.command([], IDLE)):
        model.apply("--Drop 1% --affect CM,sa --delay 2MS --fail-command sw2hw_cq,status=0x3")
        for line in ("--drop", "--cards 2", "--card 1", "'", "--help", "--fail-command ''", "é"):
            with pytest.raises(RigError, match="hermon-sim: ."):
                model.apply(line)
        assert model.counters() == {}


def test_a_member_number_is_taken_once(model):
    with running(model.command([], IDLE)):
        done = simulate("--fabric", model.fabric, "--member", "1", "--", "true")
        assert "already has a member 1" in done.stderr
        assert simulate("--fabric", model.fabric, "--", "true").returncode == 0


def test_nonsense_from_a_member_is_dropped_and_counted(model):
    frames = [b"", b"\1", bytes(30), b"\0\2" + bytes(5000), bytes([200, 1])]
    with running(model.command([], IDLE)), socket.socket(socket.AF_UNIX) as trunk:
        trunk.connect(str(model.fabric / "1.socket"))
        trunk.sendall(b"".join(len(frame).to_bytes(2, "big") + frame for frame in frames))
        while trunk.recv(100):  # the last frame names an impossible member, which ends the link
            pass
        assert model.fabric_counters() == {"dropped.malformed": len(frames)}
