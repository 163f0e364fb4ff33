# SPDX-License-Identifier: GPL-2.0
"""Process 1 of a guest: runs the host's scripts. Each message is one line of JSON.

From the host: {"job", "script", "environment"} or {"job", "signal"}.
To the host: {"job", "output"} any number of times, then {"job", "status"}.
"""

import json
import os
import select
import signal
import sys
import time
import tty
from typing import Any


class Agent:
    def __init__(self, channel: int) -> None:
        self.channel = channel
        self.replies = open(channel, "w", closefd=False)
        self.unparsed = b""
        self.job_of_pipe: dict[int, int] = {}
        self.running: dict[int, tuple[int, int]] = {}  # process -> job, pipe

    def serve(self) -> None:
        child_ended, notify = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(notify)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        while True:
            ready = select.select([self.channel, child_ended, *self.job_of_pipe], [], [])[0]
            for pipe in self.job_of_pipe.keys() & ready:
                self.forward(pipe)
            if child_ended in ready:
                os.read(child_ended, 4096)
                self.reap()
            if self.channel in ready:
                *lines, self.unparsed = (self.unparsed + os.read(self.channel, 65536)).split(b"\n")
                for line in lines:
                    self.obey(json.loads(line))

    def send(self, **message: object) -> None:
        print(json.dumps(message), file=self.replies, flush=True)

    def obey(self, request: dict[str, Any]) -> None:
        if "signal" in request:
            for process, (job, _) in self.running.items():
                if job == request["job"]:
                    os.killpg(process, request["signal"])
            return
        pipe, sink = os.pipe()
        process = os.posix_spawn(
            "/bin/bash", ["bash", "-ec", request["script"]], request["environment"], setsid=True,
            setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, "/dev/null", os.O_RDONLY, 0),
                          (os.POSIX_SPAWN_DUP2, sink, 1), (os.POSIX_SPAWN_DUP2, sink, 2)])
        os.close(sink)
        self.job_of_pipe[pipe] = request["job"]
        self.running[process] = request["job"], pipe

    def forward(self, pipe: int) -> None:
        if output := os.read(pipe, 65536):
            self.send(job=self.job_of_pipe[pipe], output=output.decode(errors="replace"))
        else:
            os.close(pipe)
            del self.job_of_pipe[pipe]

    def reap(self) -> None:
        while True:
            try:
                process, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return
            if not process:
                return
            if process in self.running:
                job, pipe = self.running.pop(process)
                # One read empties a pipe. Its end may never come: a daemon can hold it open.
                if self.job_of_pipe.get(pipe) == job and select.select([pipe], [], [], 0)[0]:
                    self.forward(pipe)
                self.send(job=job, status=os.waitstatus_to_exitcode(status))


def main() -> None:
    while not os.path.exists(sys.argv[1]):
        time.sleep(0.01)
    channel = os.open(sys.argv[1], os.O_RDWR | os.O_NOCTTY)
    if os.isatty(channel):
        tty.setraw(channel)
    os.chdir("/run")
    agent = Agent(channel)
    agent.send(job=0, status=0)
    agent.serve()


if __name__ == "__main__":
    main()
