# SPDX-License-Identifier: GPL-2.0
"""kmemleak, which only the checked kernel has."""

import re

from .guest import Guest
from .host import RigError

# It reports an object once that is five seconds old, and has not changed between two scans.
_SCAN = """mountpoint -q /sys/kernel/debug || mount -t debugfs none /sys/kernel/debug
cd /sys/kernel/debug
echo scan >kmemleak; sleep 5; echo scan >kmemleak
cat kmemleak; echo clear >kmemleak"""
_SCAN_TIMEOUT = 600


def found(guest: Guest) -> list[str]:
    """A report for each object lost since the last call, by anyone.

    The frames of a module that has been unloaded are bare addresses.
    """
    return re.split(r"^(?=unreferenced object)", guest.check(_SCAN, _SCAN_TIMEOUT), flags=re.M)[1:]


def check(guest: Guest) -> None:
    if reports := found(guest):
        raise RigError(f"kmemleak found {len(reports)} lost objects:\n{''.join(reports[:5])}")
