# SPDX-License-Identifier: GPL-2.0
"""How much memory a guest's kernel holds, to the object."""

import re
from collections import Counter
from dataclasses import dataclass

from .guest import Guest

# Without it, caches of one size share a name and a count.
KERNEL_ARGUMENTS = ("slab_nomerge",)
_PAGE = 4096


@dataclass(frozen=True)
class Usage:
    sizes: Counter[str]  # bytes, by cache or allocator
    our_objects: int  # ids and connections

    @property
    def total(self) -> int:
        return self.sizes.total()

    def growth_since(self, earlier: "Usage") -> str:
        """The places that grew most."""
        return ", ".join(f"{name} +{size}"
                         for name, size in (self.sizes - earlier.sizes).most_common(6))


def usage(guest: Guest) -> Usage:
    """Live slab objects, large kmallocs, vmalloc and per-CPU memory, without the file caches."""
    # SLUB counts whatever a CPU has set aside as in use, until the cache is shrunk.
    text = guest.check("""echo 2 >/proc/sys/vm/drop_caches
        for cache in /sys/kernel/slab/*; do echo 1 >$cache/shrink || :; done 2>/dev/null
        echo 1 >/proc/sys/vm/stat_refresh; cat /proc/meminfo /proc/slabinfo""")
    meminfo = {name: int(kib) * 1024 for name, kib in re.findall(r"^(\w+): +(\d+) kB", text, re.M)}
    # Workers come and go with their stacks. A leaked thread would still show as a task_struct.
    sizes = Counter({"vmalloc": meminfo["VmallocUsed"] - meminfo["KernelStack"],
                     "per-CPU": meminfo["Percpu"], "large kmalloc": meminfo["Slab"]})
    our_objects = 0
    for name, live, size, pages, slabs in re.findall(
            r"^(\S+) +(\d+) +\d+ +(\d+) +\d+ +(\d+) :.* slabdata +\d+ +(\d+)", text, re.M):
        sizes["large kmalloc"] -= int(slabs) * int(pages) * _PAGE
        sizes[name] += int(live) * int(size)
        our_objects += int(live) * name.startswith("cmxx_")
    del sizes["vmap_area"]  # freed lazily, thousands at a time
    return Usage(sizes, our_objects)


def await_our_objects(guest: Guest, at_most: int) -> None:
    """Outlasts timewait, and the 77 s for which a message to a silent peer is repeated."""
    guest.eventually(f"""echo 1 | tee /sys/kernel/slab/cmxx_*/shrink >/dev/null
        awk '/^cmxx_/ {{ live += $2 }} END {{ exit live > {at_most} }}' /proc/slabinfo""", 240)
