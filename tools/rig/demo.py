# SPDX-License-Identifier: GPL-2.0
"""Connects through the modules over RoCE and iWARP, and compares their cost with Linux's."""

from . import bench, modules
from .guest import Guest
from .host import run_main, say
from .machine import Machine, boot

_TRANSPORTS = {"RoCE (rxe)": "192.0.2.1", "iWARP (siw)": "198.51.100.1"}


def _ping(guest: Guest, address: str) -> str:
    server = guest.start(f"rping -s -a {address} -C 3")
    guest.await_listener()
    output = guest.check(f"rping -c -a {address} -C 3 -V -v")
    server.check()
    return "\n".join(f"  {line}" for line in output.splitlines() if line.startswith("ping data"))


def main() -> int:
    machine = Machine(devices=("rxe", "siw"))
    say("Preparing Debian's kernel and the modules. Only a guest will load them.")
    kernel, _, _ = machine.prepare()
    say(f"Booting Linux {kernel.release} in QEMU")
    with boot(machine) as guest:
        print(guest.check(f"modinfo --filename {' '.join(modules.MODULES)}"), end="")
        for transport, address in _TRANSPORTS.items():
            print(f"\nrping over {transport}\n{_ping(guest, address)}", flush=True)

    say("\nCounting the instructions that a connection takes, on these modules and on Linux's")
    results = bench.compare(["serial", "flight"])
    print(f"\n{results.table()}\n`make shell` opens this guest; `make bench` measures more.")
    return 1 if results.failures else 0


if __name__ == "__main__":
    run_main(main)
