# SPDX-License-Identifier: GPL-2.0
"""The linters. Each returns its complaints, and any complaint is a failure."""

import re
import subprocess
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from . import kernels, layering, manual, modules, packages, tidy
from .host import BUILD, ENVIRONMENT, SOURCE, Command, RigError, output_of, step
from .tally import Tally

_C_FAMILY = (".c", ".h", ".cpp", ".hpp")
_NO_ROOM_FOR_A_COMMENT = ("COPYING", "debian/changelog", "debian/source/format")


@cache
def _files() -> list[Path]:
    names = output_of(["git", "ls-files", "--cached", "--others", "--exclude-standard"], SOURCE)
    return [Path(name) for name in names.splitlines() if (SOURCE / name).is_file()]


def _with_suffix(*suffixes: str) -> list[Path]:
    return [path for path in _files() if path.suffix in suffixes]


def _opening(path: Path) -> str:
    return (SOURCE / path).read_bytes()[:200].decode(errors="replace")


def _complaints(command: Command) -> str:
    done = subprocess.run(command, cwd=SOURCE, env=ENVIRONMENT, text=True, stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return (done.stdout or f"exit status {done.returncode}") if done.returncode else ""


def _clang_format() -> str:
    return _complaints(["clang-format-19", "--dry-run", "--Werror", *_with_suffix(*_C_FAMILY)])


def _clang_tidy() -> str:
    return tidy.complaints(_with_suffix(".cpp"))


def _sparse() -> str:
    kernel = kernels.kernel("6.12")
    output = step("Running sparse", modules.make_command(kernel, "modules", "C=2"))
    if "CHECK" not in output:
        return f"sparse checked nothing:\n{output}"
    # What it says of Linux's own headers is not ours to mend.
    return "\n".join(line for line in output.splitlines() if re.search("(warning|error):", line)
                     and not line.startswith(str(kernel.root)))


def _flake8() -> str:
    return _complaints(["flake8", *_with_suffix(".py")])


def _mypy() -> str:
    sources = [path for path in _with_suffix(".py") if not path.is_relative_to("tools/tests")]
    return _complaints(["mypy", "--cache-dir", BUILD / "lint/mypy", *sources])


def _shellcheck() -> str:
    return _complaints(["shellcheck", *(path for path in _files()
                                        if re.match(r"#!.*sh\b", _opening(path)))])


def _sphinx() -> str:
    manual.build()
    return ""


def _layering() -> str:
    return "\n".join(layering.violations(SOURCE, _with_suffix(*_C_FAMILY)))


def _licence() -> str:
    return "\n".join(f"{path}: no SPDX line" for path in _files()
                     if str(path) not in _NO_ROOM_FOR_A_COMMENT and path.suffix != ".md"
                     and "SPDX-License-Identifier: GPL-2.0" not in _opening(path))


LINTERS: dict[str, Callable[[], str]] = {
    "clang-format": _clang_format, "layering": _layering, "licence": _licence, "flake8": _flake8,
    "mypy": _mypy, "shellcheck": _shellcheck, "sphinx": _sphinx, "sparse": _sparse,
    "clang-tidy": _clang_tidy}


def run(names: Sequence[str] = ()) -> Tally:
    if unknown := set(names) - set(LINTERS):
        raise RigError(f"no linter {', '.join(unknown)}; there are {', '.join(LINTERS)}")
    packages.install(*packages.BUILD_TOOLS, *packages.LINT_TOOLS)
    tally = Tally()
    for name in names or LINTERS:
        try:
            complaints = LINTERS[name]()
        except RigError as error:
            complaints = str(error)
        print(f"{complaints.rstrip()}\n{name}: FAILED" if complaints else f"{name}: ok", flush=True)
        tally += Tally(failed=1) if complaints else Tally(passed=1)
    return tally
