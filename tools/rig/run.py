# SPDX-License-Identifier: GPL-2.0
"""Builds what is out of date, boots a guest, and runs a script or a shell in it.

A script finds the guest's addresses in $ADDRESS and $ADDRESS6, and the host's files in place.
"""

import argparse
import os
import shlex
import shutil

from . import kernels, modules
from .guest import Guest
from .host import run_main, say
from .machine import CARDS, DRIVERS, Machine, boot


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/rig/run", description=__doc__)
    parser.add_argument("--kernel", choices=kernels.NAMES, default="6.12",
                        help="uml has KASAN and lockdep (default: 6.12)")
    parser.add_argument("--stack", choices=modules.STACKS, default="ours")
    parser.add_argument("--device", choices=[*DRIVERS, "none"], action="append",
                        help="once or twice; none loads no module (default: rxe)")
    parser.add_argument("--model", type=shlex.split, default=[], metavar="OPTIONS",
                        help="for hermon-sim, which provides the card, as in '--drop 1%%'")
    parser.add_argument("--counted", action="store_true",
                        help="one CPU whose clock ticks a nanosecond for each instruction")
    parser.add_argument("--cpus", type=int, default=2)
    parser.add_argument("--timeout", type=float, default=300, metavar="SECONDS")
    parser.add_argument("script", nargs="*", help="for bash; leave it out for a shell")
    options = parser.parse_args()
    if options.kernel == kernels.UML and (options.counted or not options.script):
        parser.error("uml needs a script, and cannot count instructions")
    if options.model and not CARDS.keys() & set(options.device or []):
        parser.error(f"--model needs a card: --device {' or '.join(CARDS)}")
    return options


def _run_script(guest: Guest, script: str, timeout: float) -> int:
    job = guest.start(f"set +e; {script}", echo=lambda text: print(text, end="", flush=True))
    return job.wait(timeout).status


def _open_shell(guest: Guest) -> int:
    say(guest.check("rdma link; ip -brief address"))
    say("Try: rping -s -C 3 & sleep 1; rping -c -a $ADDRESS -C 3 -v\n"
        "Changes to files stay in the guest. `exit` powers it off.")
    columns, rows = shutil.get_terminal_size()
    guest.environment |= {"TERM": os.environ.get("TERM", "vt100")}
    guest.run(f"""exec <>/dev/hvc0 >&0 2>&0; stty rows {rows} cols {columns}
        PS1='guest:\\w# ' exec bash --norc -i""", timeout=None)
    return 0


def main() -> int:
    options = _parse_arguments()
    machine = Machine(
        kernel=options.kernel, stack=options.stack, cpus=options.cpus, counted=options.counted,
        devices=tuple(device for device in options.device or ["rxe"] if device != "none"),
        poisoned=not options.counted, terminal=not options.script,
        model_options=tuple(options.model))
    script = " ".join(options.script)
    if not script or "cmxx" in script:
        modules.build_tools()
    with boot(machine) as guest:
        try:
            return _run_script(guest, script, options.timeout) if script else _open_shell(guest)
        finally:
            if machine.cards and (refusals := guest.model.log()):
                say(f"The model's log:\n{refusals.rstrip()}")


if __name__ == "__main__":
    run_main(main)
