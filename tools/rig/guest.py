# SPDX-License-Identifier: GPL-2.0
"""A running guest: scripts go in, and their output and the kernel's warnings come out."""

import json
import re
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .host import BUILD, RigError, tail
from .model import Model

_WARNING = re.compile(
    r"^(\[[ \d.]+\] )?(WARNING:|BUG[: ]|Oops|UBSAN:|ODEBUG:|INFO: task|Kernel panic|Call Trace:|"
    r"kernel BUG|general protection|refcount_t:|unregister_netdevice: waiting|rcu: INFO:)", re.M)

_SHOW_BLOCKED_TASKS = """for pid in $(ps -eo pid=,stat= | awk '$2 ~ /D/ { print $1 }'); do
    echo "blocked: $(cat /proc/$pid/comm)"; cat /proc/$pid/stack || true
done"""

DEFAULT_TIMEOUT = 120.0


class KernelWarning(RigError):
    """The guest's kernel complained."""


class GuestDied(RigError):
    """The emulator ended."""


@dataclass(frozen=True)
class Result:
    status: int  # negative for a signal
    output: str  # stdout and stderr together


class Job:
    """A script that runs in a guest. Timeouts are in the host's seconds."""

    def __init__(self, guest: "Guest", number: int, script: str,
                 echo: Callable[[str], object] | None = None) -> None:
        self.guest, self.number, self.script, self.echo = guest, number, script, echo
        self.output = ""
        self.status: int | None = None

    def wait(self, timeout: float | None = DEFAULT_TIMEOUT) -> Result:
        self._await(lambda: self.status is not None, timeout)
        assert self.status is not None
        return Result(self.status, self.output)

    def check(self, timeout: float | None = DEFAULT_TIMEOUT) -> str:
        """Waits, insists on success, and returns the output."""
        if status := self.wait(timeout).status:
            raise RigError(self._describe(f"exited with {status}"))
        return self.output

    def await_output(self, text: str, timeout: float = DEFAULT_TIMEOUT) -> None:
        self._await(lambda: text in self.output or self.status is not None, timeout)
        if text not in self.output:
            raise RigError(self._describe(f"ended without printing {text!r}"))

    def stop(self, how: signal.Signals = signal.SIGKILL) -> Result:
        """Signals the script's process group, and waits."""
        self.guest.send(job=self.number, signal=how)
        return self.wait()

    def _await(self, condition: Callable[[], bool], timeout: float | None) -> None:
        if not self.guest.wait_until(condition, timeout):
            raise RigError(self._describe(f"still runs after {timeout} s") + "\n"
                           + f"{self.guest.blocked_tasks()}The console is in {self.guest.console}")

    def _describe(self, what: str) -> str:
        return f"`{self.script.strip()}` {what}:\n{tail(self.output)}"


class Guest:
    """Scripts run as root in /run, under `bash -e`. A kernel warning raises KernelWarning."""

    def __init__(self, channel: socket.socket, directory: Path, node: int, model: Model) -> None:
        self.model = model  # it runs only if the guest has a card
        self.console = directory / "console.log"
        self.share = directory / "share"  # /run/share in the guest
        self.keep_files = False  # they are also kept after an exception
        self.address, self.address6 = f"192.0.2.{node}", f"2001:db8::{node}"
        self.environment = {"PATH": f"{BUILD}/bin:/usr/sbin:/usr/bin", "HOME": "/run",
                            "ADDRESS": self.address, "ADDRESS6": self.address6}
        self.booting = Job(self, 0, "boot")
        self._jobs = [self.booting]
        self._channel = channel
        self._changed = threading.Condition()
        self._alive = True
        self._console_checked = 0
        threading.Thread(target=self._receive, daemon=True).start()

    def start(self, script: str, echo: Callable[[str], object] | None = None) -> Job:
        """Runs a script in the background. `echo` gets its output as it comes."""
        with self._changed:
            job = Job(self, len(self._jobs), script, echo)
            self._jobs.append(job)
        self.send(job=job.number, script=script, environment=self.environment)
        return job

    def run(self, script: str, timeout: float | None = DEFAULT_TIMEOUT) -> Result:
        return self.start(script).wait(timeout)

    def check(self, script: str, timeout: float | None = DEFAULT_TIMEOUT) -> str:
        return self.start(script).check(timeout)

    def eventually(self, condition: str, timeout: float = DEFAULT_TIMEOUT) -> str:
        """Repeats a shell command until it succeeds, and returns that run's output."""
        return self.check(f'until seen=$({condition}); do sleep 0.1; done; echo "$seen"', timeout)

    def await_listener(self, port: int | None = None) -> None:
        """Waits for an RDMA listener. One on a wildcard address shows once it has a device."""
        self.eventually(f"rdma resource show cm_id | grep -E 'LISTEN.*:{port or '[0-9]+'} '")

    def stop_jobs(self) -> None:
        for job in self._jobs:
            if job.status is None:
                job.stop()

    def raise_on_warning(self) -> None:
        """Looks at what the kernel has printed since the last warning."""
        if not _WARNING.search(self._console_text()[self._console_checked:]):
            return
        with self._changed:
            self._changed.wait_for(lambda: not self._alive, 1)  # for the rest of the report
        text = self._console_text()
        lines = text[self._console_checked:].splitlines()
        self._console_checked = len(text)
        first = next(n for n, line in enumerate(lines) if _WARNING.match(line))
        report = "\n".join(lines[max(first - 5, 0):first + 120])
        raise KernelWarning(f"the kernel warned; the console is in {self.console}\n{report}")

    def send(self, **request: object) -> None:
        with suppress(ConnectionError):  # the wait that follows says why
            self._channel.sendall(json.dumps(request).encode() + b"\n")

    def wait_until(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: condition() or not self._alive, timeout)
        self.raise_on_warning()
        if not self._alive and not condition():
            raise GuestDied(f"the guest died; the console is in {self.console}\n"
                            + tail(self._console_text()))
        return condition()

    def blocked_tasks(self) -> str:
        job = self.start(_SHOW_BLOCKED_TASKS)
        answered = self.wait_until(lambda: job.status is not None, 15)
        return job.output if answered else "The guest does not answer. "

    def _console_text(self) -> str:
        return self.console.read_text(errors="replace")

    def _receive(self) -> None:
        with suppress(OSError, ValueError), self._channel.makefile("rb") as lines:
            for line in lines:
                message = json.loads(line)
                with self._changed:
                    job = self._jobs[message["job"]]
                    output = message.get("output", "")
                    job.output += output
                    job.status = message.get("status", job.status)
                    if job.echo:
                        job.echo(output)
                    self._changed.notify_all()
        with self._changed:
            self._alive = False
            self._changed.notify_all()
