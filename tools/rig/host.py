# SPDX-License-Identifier: GPL-2.0
"""Where things live on the host, and how the rig runs a step there."""

import fcntl
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

RIG = Path(__file__).resolve().parent
PROJECT = RIG.parents[1]
SOURCE = Path(os.environ.get("CMXX_SOURCE", PROJECT)).resolve()
BUILD = Path(os.environ.get("CMXX_BUILD", SOURCE / "build")).resolve()
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")).resolve() / "cmxx"
CPUS = len(os.sched_getaffinity(0))

# A make that started the rig must not pass its flags to the builds that the rig starts.
ENVIRONMENT = {name: value for name, value in os.environ.items()
               if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")}
ENVIRONMENT["PATH"] = "/usr/bin:/usr/sbin:" + os.environ.get("PATH", "")

# Kernels and packages are built with Debian's compiler, and the programs with the user's.
CXX = shutil.which("g++") or "g++"
CXX_STANDARD = "-std=c++23"

SUDO = ("sudo",) if os.geteuid() else ()

Command = Sequence[str | Path]


class RigError(Exception):
    """A failure whose message says it all."""


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def tail(text: str, lines: int = 30) -> str:
    return "\n".join(text.splitlines()[-lines:])


def output_of(command: Command, cwd: Path | None = None) -> str:
    """Runs a quick command."""
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT, text=True, capture_output=True)
    if done.returncode:
        raise RigError(f"{shlex.join(map(str, command))} failed:\n{tail(done.stderr)}")
    return done.stdout


def step(title: str, command: Command, cwd: Path | None = None) -> str:
    """Runs a command that may take long, with progress on the terminal and its output in a log."""
    log = BUILD / "logs" / f"{'-'.join(title.lower().split())}.{os.getpid()}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("w") as sink, subprocess.Popen(
            command, cwd=cwd, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=sink,
            stderr=subprocess.STDOUT) as process:
        _show_progress(title, process, log)
    output = log.read_text(errors="replace")
    if process.returncode:
        raise RigError(f"{tail(output, 60)}\n{title} failed; the log is {log}")
    log.unlink()
    return output


def _show_progress(title: str, process: "subprocess.Popen[bytes]", log: Path) -> None:
    started, pause = time.monotonic(), 3
    while True:
        try:
            process.wait(pause)
            return
        except subprocess.TimeoutExpired:
            latest = " ".join(tail(log.read_text(errors="replace"), 1).split())
            say(f"[{time.monotonic() - started:4.0f} s] {title}: {latest[-60:]}".rstrip(": "))
            pause = 20


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Excludes other processes that work on the same path."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def made_once(directory: Path, fill: Callable[[Path], object]) -> Path:
    """Fills the directory unless that has been done. An interrupted attempt starts again."""
    done = directory / ".done"
    if not done.exists():
        with locked(directory):
            if not done.exists():
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
                fill(directory)
                done.touch()
    return directory


def run_main(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except RigError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
