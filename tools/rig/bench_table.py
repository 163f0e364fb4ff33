# SPDX-License-Identifier: GPL-2.0
"""The benchmark's results, as a table and as JSON."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from .bench_measure import Figure
from .bench_rows import FLAT, RATE, Row

# The client's stack and the server's. A single guest has the first two.
LINEUPS = {"linux": ("linux", "linux"), "ours": ("ours", "ours"),
           "ours-client": ("ours", "linux"), "ours-server": ("linux", "ours")}
MIXED = ("ours-client", "ours-server")

_HEADINGS = ["row", "work", "unit", "Linux", "ours", "gain", "target", ""]
_METHOD = ("Emulated guests and software devices. Instructions are those of both ends, kernel "
           "and program.\nGain is how many times better than Linux's modules.")


@dataclass
class Results:
    """The dictionaries are keyed by a row's name and a line-up."""

    rows: list[Row]
    figures: dict[tuple[str, str], Figure] = field(default_factory=dict)
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    skipped: dict[tuple[str, str], str] = field(default_factory=dict)

    def gain(self, row: Row, lineup: str) -> float | None:
        ratio = self._ratio((row.name, "linux"), (row.name, lineup))
        return 1 / ratio if ratio and row.unit == RATE else ratio

    def growth(self, row: Row, lineup: str) -> float | None:
        return self._ratio((row.name, lineup), (row.among_few or "", lineup))

    def table(self) -> str:
        lines = [_HEADINGS]
        for row in self.rows:
            lines.append(self._line(row, "ours"))
            lines += [self._line(row, lineup) for lineup in MIXED
                      if (row.name, lineup) in self.figures | self.failures]
        widths = [max(map(len, column)) for column in zip(*lines)]
        table = ["  ".join(f"{cell:{align}{width}}" for cell, align, width
                           in zip(line, "<<<>>><<", widths)).rstrip() for line in lines]
        return "\n".join([*table, "", _METHOD, *self._notes()])

    def as_json(self) -> list[dict[str, Any]]:
        return [{
            "row": row.name, "work": row.work, "unit": row.unit, "target": row.target,
            "kernel": row.setting.machine.kernel,
            "figures": {lineup: {"gain": self.gain(row, lineup), "growth": self.growth(row, lineup),
                                 **asdict(figure)}
                        for (name, lineup), figure in self.figures.items() if name == row.name},
            "failures": {lineup: why for (name, lineup), why in self.failures.items()
                         if name == row.name},
        } for row in self.rows]

    def _ratio(self, above: tuple[str, str], below: tuple[str, str]) -> float | None:
        if above in self.figures and below in self.figures:
            divisor = self.figures[below].value
            return self.figures[above].value / divisor if divisor else math.inf
        return None

    def _cell(self, row: Row, lineup: str) -> str:
        if figure := self.figures.get((row.name, lineup)):
            return f"{figure.value:,.{0 if figure.value >= 100 else 2}f}"
        return "failed" if (row.name, lineup) in self.failures else "-"

    def _line(self, row: Row, lineup: str) -> list[str]:
        mixed = lineup in MIXED
        least = 1.0 if mixed else row.target
        gain, growth = self.gain(row, lineup), self.growth(row, lineup)
        target, checks = f"{least:g}x", [gain >= least] if gain else []
        if mixed and gain:
            checks += [self.figures[row.name, lineup].timed_out
                       <= self.figures[row.name, "linux"].timed_out]
        if row.among_few:
            target = f"{FLAT}x of {row.among_few}"
            checks += [growth <= FLAT] if growth else []
        if (figure := self.figures.get((row.name, lineup))) and figure.own_target:
            target, checks = figure.own_target[0], [figure.own_target[1]]
        verdict = ("met" if all(checks) else "MISSED") if checks else ""
        return ["" if mixed else row.name,
                f"  only the {lineup.removeprefix('ours-')} is ours" if mixed else row.work,
                row.unit, self._cell(row, "linux"), self._cell(row, lineup),
                f"{gain:.2f}x" if gain else "-", target,
                verdict + (f" ({growth:.2f}x)" if growth else "")]

    def _notes(self) -> list[str]:
        notes = [f"{name} was skipped on {lineup}: {why}"
                 for (name, lineup), why in self.skipped.items()]
        notes += [f"{name} on {lineup}: {figure.note}"
                  for (name, lineup), figure in self.figures.items() if figure.note]
        notes += [f"{name} on {lineup}: the time is until {figure.timed_out} connections gave up"
                  for (name, lineup), figure in self.figures.items() if figure.timed_out]
        return notes + [f"{name} failed on {lineup}; the reason is above"
                        for name, lineup in self.failures]
