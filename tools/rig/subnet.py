# SPDX-License-Identifier: GPL-2.0
"""Scripts that run an InfiniBand subnet from inside a guest."""

from . import packages

_PID_FILE = "/run/opensm/pid"

_AWAIT_EXIT = "while [ -e /proc/$pid ]; do sleep 0.1; done"

AWAIT_OPENSM = f"until [ -s {_PID_FILE} ]; do sleep 0.1; done"
STOP_OPENSM = f"pid=$(cat {_PID_FILE}); kill $pid\n{_AWAIT_EXIT}"

# For start_opensm(): it does not ask the ports to register again, so they hear only of changes.
QUIETLY = "--config $(echo no_clients_rereg TRUE >/run/opensm/quiet; echo /run/opensm/quiet)"


def add_tools() -> str:
    return f"cp -rsn {packages.subnet_tools()}/usr/{{sbin,lib}} /usr/"


def start_opensm(arguments: str = "") -> str:
    """A daemon on the first card. Its log and the LIDs that it remembers are in /run/opensm."""
    return f"""mkdir -p /run/opensm
OSM_CACHE_DIR=/run/opensm OSM_TMP_DIR=/run/opensm opensm --daemon --pidfile {_PID_FILE} \\
    --log_file /run/opensm/log {arguments} >/dev/null"""


def kill_opensm(after: str = ":") -> str:
    """`after` may take its card away. opensm then starts to end by itself, and may not finish."""
    return f"""pid=$(cat {_PID_FILE}); {after}
kill -KILL $pid || :; {_AWAIT_EXIT}; rm -f {_PID_FILE}"""


def await_port(device: str, port: int = 1, state: str = "ACTIVE") -> str:
    return (f"until grep -qw {state} /sys/class/infiniband/{device}/ports/{port}/state; "
            "do sleep 0.1; done")


def await_carrier(netdev: str) -> str:
    """IPoIB has a carrier once it has joined its broadcast group."""
    return f"until grep -qx 1 /sys/class/net/{netdev}/carrier; do sleep 0.1; done"


def name_netdev(device: str, netdev: str, port: int = 1) -> str:
    return f"""ports=/sys/class/infiniband/{device}/device/net/*/dev_port
ip link set "$(basename "$(dirname "$(grep -lx {port - 1} $ports)")")" name {netdev}"""
