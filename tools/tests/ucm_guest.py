# SPDX-License-Identifier: GPL-2.0
"""Runs ucm-test, the program in ucm/ that writes raw commands to /dev/infiniband/rdma_cm."""

from rig.machine import DRIVERS


def network_script(kind):
    """The network that ucm/address.hpp describes, with one device, and the same at every boot."""
    return f"""modprobe {DRIVERS[kind]}
        # A connect on siw blocks for as long as TCP repeats its SYN.
        sysctl -qe net.ipv4.tcp_syn_retries=1 net.ipv4.tcp_syn_linear_timeouts=0
        ip link delete net0
        ip link delete bare 2>/dev/null || :
        while rdma link | grep -q .; do sleep 0.1; done
        ip link add net0 index 10 address 02:00:00:00:00:01 type dummy
        ip link add bare index 11 address 02:00:00:00:00:02 type dummy
        for name in net0 bare; do
            ip link set $name addrgenmode none
            ip link set $name multicast on up
        done
        ip address add 192.0.2.1/24 dev net0
        ip address add 192.0.2.2/24 dev net0
        ip address add 2001:db8::1/64 dev net0 nodad
        ip address add fe80::1/64 dev net0 nodad
        ip address add 203.0.113.1/28 dev bare
        ip route add 198.51.100.0/24 via 192.0.2.254
        rdma link add {kind}0 type {kind} netdev net0"""


def scenario(guest, name):
    """What the scenario prints, on one line."""
    return "; ".join(guest.check(f"ucm-test scenario {name}").splitlines())


def counts_in(text):
    return {what: int(times) for what, times in (line.split(": ") for line in text.splitlines())}
