# SPDX-License-Identifier: GPL-2.0
"""What happens to a guest while its connections race: each upset is a script that undoes itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import subnet
from .machine import Machine, networks

_DRIVER = "/sys/bus/pci/drivers/hermon"
_BOND_ADDRESS = "203.0.113.17"
ADDRESS_WITHOUT_DEVICE = "203.0.113.1"


@dataclass(frozen=True)
class _Link:
    """A device and its interface, as the rig sets them up."""

    kind: str
    device: str
    netdev: str
    address: str
    address6: str

    def raise_netdev(self) -> str:
        return f"""ip link set {self.netdev} multicast on up
            ip address replace {self.address}/24 dev {self.netdev}
            ip address replace {self.address6}/64 dev {self.netdev} nodad"""

    def add_device(self) -> str:
        return f"rdma link add {self.device} type {self.kind} netdev {self.netdev}"

    def await_removal(self) -> str:
        return f"while [ -e /sys/class/infiniband/{self.device} ]; do sleep 0.1; done"


def _links(machine: Machine) -> list[_Link]:
    return [_Link(kind, machine.device_name(n), f"net{n}", *addresses)
            for n, (kind, addresses) in enumerate(zip(machine.devices, networks()))]


def addresses(machine: Machine) -> list[str]:
    """What to listen on and connect to. The ones that mostly work are there more than once."""
    usual = [address for link in _links(machine)
             for address in (link.address, link.address, link.address, link.address6)]
    # A card's interface goes well before the card, and only ids on lo outlast it. rxe shuns lo.
    return [*usual, ADDRESS_WITHOUT_DEVICE, "127.0.0.1" if machine.cards else _BOND_ADDRESS]


def replace_siw(machine: Machine, module: Path) -> str:
    [link] = [link for link in _links(machine) if link.kind == "siw"]
    return f"rdma link delete {link.device}; rmmod siw; insmod {module}; {link.add_device()}"


def _of_any_link(link: _Link) -> Iterator[tuple[str, str]]:
    # One MAD that finds no route puts rxe's QP1 in the error state for good.
    renew = f"rdma link delete {link.device}; {link.add_device()}" * (link.kind == "rxe")
    for name, loss in (("link", f"ip link set {link.netdev} down"),
                       ("address", f"ip address flush dev {link.netdev}")):
        yield name, f"{loss}; sleep 0.2\n{link.raise_netdev()}\n{renew}"


def _of_software(link: _Link) -> Iterator[tuple[str, str]]:
    yield "device", f"rdma link delete {link.device}; {link.add_device()}"
    yield "interface", f"""ip link delete {link.netdev}; {link.await_removal()}
        ip link add {link.netdev} type dummy; {link.raise_netdev()}
        {link.add_device()}"""


def _of_card(link: _Link) -> Iterator[tuple[str, str]]:
    await_subnet = f"""{subnet.start_opensm()}; {subnet.AWAIT_OPENSM}
        {subnet.await_port(link.device)}; {subnet.await_carrier(link.netdev)}"""
    yield "subnet manager", f"{subnet.kill_opensm()}; sleep 2\n{await_subnet}"
    yield "device", f"""slot=$(basename {_DRIVER}/0000:*)
        {subnet.kill_opensm(after=f"echo $slot >{_DRIVER}/unbind")}
        echo $slot >{_DRIVER}/bind
        {subnet.name_netdev(link.device, link.netdev)}
        {link.raise_netdev()}
        {await_subnet}"""


def _failover() -> str:
    bond = _Link("rxe", "rxe_bond", "team", _BOND_ADDRESS, "")
    return f"""modprobe bonding max_bonds=0
        ip link add team type bond mode active-backup fail_over_mac active
        for name in left right; do ip link add $name master team type dummy; done
        ip address add {bond.address}/28 dev team; ip link set team up
        {bond.add_device()}
        for name in right left right left; do
            sleep 0.4; ip link set team type bond active_slave $name
        done
        for name in team left right; do ip link delete $name; done
        {bond.await_removal()}"""


def _namespace() -> str:
    """Nothing removes its device but the end of the namespace, and of the ids that keep that."""
    link = _Link("siw", "siw_guest", "inner", "192.0.2.1", "2001:db8::1")
    return f"""unshare --net bash -ec '
            ip link set lo up; ip link add {link.netdev} type dummy; {link.raise_netdev()}
            {link.add_device()}
            {_killed(link.address)}'
        {link.await_removal()}"""


def _killed(own_addresses: str) -> str:
    return (f"timeout --foreground -s KILL $pause ucm-test races --seed $seed {own_addresses} "
            "|| [ $? = 137 ]")


def upsets(machine: Machine) -> dict[str, str]:
    """By name. They may use $seed, and $pause, a number of seconds."""
    found = {"kill": _killed(" ".join(addresses(machine)))}
    for link in _links(machine):
        own = _of_card(link) if link.kind == "hermon" else _of_software(link)
        found |= {f"{link.kind} {name}": script for name, script in (*_of_any_link(link), *own)}
    if "rxe" in machine.devices:
        found["failover"] = _failover()
    if "siw" in machine.devices:
        found["namespace"] = _namespace()
    return found
