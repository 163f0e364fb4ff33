# SPDX-License-Identifier: GPL-2.0
"""Learns a program's commands and options from its --help, which is in CLI11's layout."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass

_DESCRIPTION_COLUMN = 34
_SUBCOMMANDS = "Subcommands"


@dataclass(frozen=True)
class Entry:
    """An option, a positional argument or a subcommand."""

    names: list[str]
    value: str  # such as PATH or N=1000; empty for a flag
    description: str

    @property
    def takes_path(self) -> bool:
        return self.value.startswith(("PATH", "FILE"))


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]  # after the program's name
    summary: str
    usage: str
    groups: dict[str, list[Entry]]
    subcommands: list[Entry]
    footer: str

    @property
    def options(self) -> list[Entry]:
        return [entry for group in self.groups.values() for entry in group
                if entry.names[0].startswith("-")]


def commands(program: str, *words: str) -> Iterator[Command]:
    """The command, and then all those below it."""
    text = subprocess.run([program, *words, "--help"], check=True, text=True,
                          stdout=subprocess.PIPE).stdout
    command = _parse(words, text)
    yield command
    for subcommand in command.subcommands:
        yield from commands(program, *words, subcommand.names[0])


def _parse(words: tuple[str, ...], text: str) -> Command:
    opening, *paragraphs = re.split(r"\n\n+", text.strip())
    summary, usage = opening.split("\nUsage: ")
    groups: dict[str, list[Entry]] = {}
    while paragraphs and _is_group(paragraphs[0]):
        title, body = paragraphs.pop(0).split(":\n", 1)
        groups[title] = [_entry(lines) for lines in re.split(r"\n(?=  \S)", body)]
    subcommands = groups.pop(_SUBCOMMANDS, [])
    return Command(words, summary, usage, groups, subcommands, "\n\n".join(paragraphs))


def _is_group(paragraph: str) -> bool:
    return bool(re.match(rf"({_SUBCOMMANDS}|Positionals):\n|.*:\n  -", paragraph))


def _entry(lines: str) -> Entry:
    """The description starts in its column, or on the next line if the names reach that."""
    first, *others = lines.splitlines()
    column = _DESCRIPTION_COLUMN if first[_DESCRIPTION_COLUMN - 1:].startswith(" ") else len(first)
    if others and " " not in first[column:].strip():
        column = len(first)
    names, _, value = first[:column].strip().partition(" ")
    return Entry(names.split(","), value, " ".join(" ".join([first[column:], *others]).split()))
