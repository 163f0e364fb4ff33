# SPDX-License-Identifier: GPL-2.0
"""Writes a program's manual page or shell completion from its --help, so that they agree."""

import argparse
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from help_text import Command, commands


def _roff(text: str) -> str:
    escaped = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq")
    return "\n".join(r"\&" + line for line in escaped.splitlines())


def _man_section(command: Command) -> Iterator[str]:
    for title, entries in {**command.groups, "Commands": command.subcommands}.items():
        if entries:
            yield f".PP\n{_roff(title)}:"
        for entry in entries:
            yield f".TP\n\\fB{_roff(', '.join(entry.names))}\\fR \\fI{_roff(entry.value)}\\fR"
            yield _roff(entry.description)
    if command.footer:
        yield f".PP\n.nf\n{_roff(command.footer)}\n.fi"


def man_page(name: str, tree: Sequence[Command], section: int) -> Iterator[str]:
    top, *others = tree
    yield f'.TH {name.upper()} {section} "" cmxx'
    yield f".SH NAME\n{name} \\- {top.summary}"
    yield ".SH SYNOPSIS\n" + "\n.br\n".join(_roff(command.usage) for command in tree)
    yield ".SH DESCRIPTION"
    yield from _man_section(top)
    for command in others:
        yield f'.SH "{" ".join([name, *command.words]).upper()}"\n{_roff(command.summary)}.'
        yield from _man_section(command)
    yield ".SH FILES\nThe manual is in\n.I share/doc/cmxx\nbelow the prefix, such as /usr."


def bash_completion(name: str, tree: Sequence[Command]) -> Iterator[str]:
    function = "_" + name.replace("-", "_")
    known = "|".join(shlex.quote(" ".join([name, *command.words])) for command in tree)
    yield f"""{function}() {{
    local command={name} word offers values paths
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
        case "$command $word" in {known}) command+=" $word" ;; esac
    done
    case $command in"""
    for command in tree:
        lists = {"offers": [*command.subcommands, *command.options],
                 "values": [option for option in command.options if option.value],
                 "paths": [option for option in command.options if option.takes_path]}
        yield f"    {shlex.quote(' '.join([name, *command.words]))})"
        for variable, entries in lists.items():
            yield f"        {variable}='{' '.join(n for entry in entries for n in entry.names)}'"
        yield "        ;;"
    yield f"""    esac
    COMPREPLY=()
    word=$3
    [[ $word == = ]] && word=${{COMP_WORDS[COMP_CWORD-2]}}
    if [[ " $paths " == *" $word "* ]]; then
        compopt -o default 2>/dev/null
    elif [[ " $values " != *" $word "* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$2")
    fi
}}
complete -F {function} {name}"""


def fish_completion(name: str, tree: Sequence[Command]) -> Iterator[str]:
    yield f"complete -c {name} -f"
    for command in tree:
        tests = [f"__fish_seen_subcommand_from {word}" for word in command.words]
        if below := " ".join(entry.names[0] for entry in command.subcommands):
            tests.append(f"not __fish_seen_subcommand_from {below}")
        start = ["complete", "-c", name, "-n", "; and ".join(tests)]
        for entry in command.subcommands:
            yield shlex.join([*start, "-a", entry.names[0], "-d", entry.description])
        for entry in command.options:
            names = [part for word in entry.names
                     for part in ("-l" if word.startswith("--") else "-s", word.lstrip("-"))]
            value = ["-rF"] if entry.takes_path else ["-x"] if entry.value else []
            yield shlex.join([*start, *names, *value, "-d", entry.description])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("format", choices=["man1", "man8", "bash", "fish"])
    parser.add_argument("program")
    options = parser.parse_args()
    name, tree = Path(options.program).name, list(commands(options.program))
    print(*{"man1": man_page(name, tree, 1), "man8": man_page(name, tree, 8),
            "bash": bash_completion(name, tree), "fish": fish_completion(name, tree)
            }[options.format], sep="\n")


if __name__ == "__main__":
    main()
