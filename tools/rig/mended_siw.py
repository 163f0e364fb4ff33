# SPDX-License-Identifier: GPL-2.0
"""Linux's siw, less the faults that no racing workload can avoid and that would stop a checker."""

import hashlib
import shutil
from pathlib import Path

from .host import CACHE, CPUS, RigError, made_once, step
from .kernels import Kernel

# Each is a file, a text in it, and its replacement.
_MENDS = [
    # TCP also runs these callbacks from a socket's backlog, where softirqs are on. Lockdep objects
    # once a listener closes with a connection that siw has yet to accept, and then turns off.
    *((file, f"read_{call}(&sk->sk_callback_lock)", f"read_{call}_bh(&sk->sk_callback_lock)")
      for file in ("siw_cm.c", "siw_qp.c") for call in ("lock", "unlock")),
    # siw_accept_newconn() has no reference here, and a prompt reject frees the endpoint.
    ("siw_cm.c", "spin_unlock_irqrestore(&cep->lock, flags);\n\n\twake_up(&cep->waitq);",
     "wake_up(&cep->waitq); spin_unlock_irqrestore(&cep->lock, flags);"),
    # It discards SIGKILL too, and the thread then outlives its process.
    ("siw_cm.c", "flush_signals(current);", "cond_resched();"),
    ("siw_cm.c", "wait_event_interruptible(cep->waitq", "wait_event(cep->waitq"),
]


def module(kernel: Kernel) -> Path:
    """For a kernel that was built from source."""
    def fill(directory: Path) -> None:
        shutil.copytree(kernel.headers / "drivers/infiniband/sw/siw", directory, dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns(".*", "*.o", "*.ko", "*.mod*"))
        for name, fault, mend in _MENDS:
            source = (directory / name).read_text()
            if fault not in source:
                raise RigError(f"siw has changed: {name} no longer has `{fault}`")
            (directory / name).write_text(source.replace(fault, mend))
        step(f"Building a mended siw for {kernel.name}",
             ["make", f"-j{CPUS}", "-C", kernel.headers, f"M={directory}",
              *["ARCH=um"] * kernel.is_uml, "modules"])

    digest = hashlib.sha256(repr(_MENDS).encode() + (kernel.headers / ".config").read_bytes())
    return made_once(CACHE / kernel.name / f"siw-{digest.hexdigest()[:12]}", fill) / "siw.ko"
