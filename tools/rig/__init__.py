# SPDX-License-Identifier: GPL-2.0
"""Kernels and guests to run the modules in. Nothing here loads a module on the host.

    with boot(Machine(stack="linux", devices=("siw",))) as guest:
        server = guest.start(f"rping -s -a {guest.address} -C 3")
        guest.await_listener()
        guest.check(f"rping -c -a {guest.address} -C 3")
        server.check()
"""

from .guest import Guest, Job, KernelWarning, Result
from .host import BUILD, CACHE, SOURCE, RigError
from .machine import Machine, boot, boot_pair
from .model import Model

__all__ = ["BUILD", "CACHE", "SOURCE", "Guest", "Job", "KernelWarning", "Machine", "Model",
           "Result", "RigError", "boot", "boot_pair"]
