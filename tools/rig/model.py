# SPDX-License-Identifier: GPL-2.0
"""hermon-sim, which gives a guest its InfiniBand cards, seen from the host."""

import json
import socket
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import modules
from .host import RigError


class Model:
    """One member of a fabric. Its sockets are in `fabric`, whose path must be short."""

    def __init__(self, fabric: Path, member: int, log: Path) -> None:
        self.fabric, self.member, self.log_file = fabric, member, log
        self.control = fabric / f"{member}.control"

    def command(self, options: Sequence[str], qemu: Sequence[str]) -> list[str]:
        return [str(modules.build_tools() / "hermon-sim"), "--fabric", str(self.fabric),
                "--member", str(self.member), "--control", str(self.control),
                "--log", str(self.log_file), *options, "--", *qemu]

    def log(self) -> str:
        """All that the cards have refused so far, and why."""
        return self.log_file.read_text()

    def apply(self, faults: str) -> None:
        """Takes hermon-sim's fault options, such as "--affect cm --drop-next 1"."""
        self._ask(faults)

    def heal(self) -> None:
        """Ends the faults of packets and completions. Links and commands stay as they are."""
        self.apply("--affect sa,cm,mad,ud,uc,rc --drop 0 --drop-next 0 --delay 0 --jitter 0 "
                   "--delay-completions 0")

    def counters(self, card: int = 0) -> Counter[str]:
        """What a card has done and sent. Subtract an earlier result to get what is new."""
        return Counter(self._ask("")["cards"][card])

    def fabric_counters(self) -> Counter[str]:
        """All packets that this member has seen, whoever sent them."""
        return Counter(self._ask("")["fabric"])

    def _ask(self, line: str) -> dict[str, Any]:
        with socket.socket(socket.AF_UNIX) as control:
            control.settimeout(60)
            control.connect(str(self.control))
            control.sendall(f"{line}\n".encode())
            with control.makefile() as answers:
                answer: dict[str, Any] = json.loads(answers.readline())
        if "error" in answer:
            raise RigError(f"hermon-sim: {answer['error']}")
        return answer
