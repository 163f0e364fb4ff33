# SPDX-License-Identifier: GPL-2.0
"""How to provoke each cause of failure, and what `cmxx why` must then say."""

from inspection import (IWARP, NOBODY, ROCE, SILENT, Case, as_user, connect, establish, listen,
                        offer, spare_interface)

PORT = "PORT"
SERVER, CLIENT = f"{ROCE}:PORT", rf"{ROCE}:\d+"
TIME = r"\d+ (us|ms|s)"
NO_LISTENER = "rejected the request: nothing listens on that port"
PORTS = "/proc/sys/net/ipv4/ip_local_port_range"
REFUSED = "its program or its connection manager refused"
FROM_ONE_QP = connect(ROCE, PORT, "qp-number 77")
TCP_SERVER = ("shell 'busybox nc -l -p PORT -e {} >/dev/null 2>&1 & "
              "until ss -Hltn sport = PORT | grep -q .; do sleep 0.1; done'")
# One byte short of an MPA header. It reads first, so that closing sends no reset ahead of them.
SHORT_ANSWER = 'sh -c "dd count=1 >/dev/null 2>&1; printf %019d 0"'

QUICK = {
    "no listener": Case(f"{connect(ROCE, PORT)} event", {
        "peer_has_no_listener": f"{SERVER} {NO_LISTENER}",
        "refused_no_listener": f"refused {CLIENT}: nothing listens on port PORT"}),
    "rejected": Case(f"{offer(ROCE, PORT)} reject use 1 event", {
        "peer_rejected": f"{SERVER} rejected the request: {REFUSED}",
        "refused_by_owner": f"cmxx-steps rejected the request from {CLIENT}"}),
    "client gives up": Case(f"{offer(ROCE, PORT)} use 1 destroy", {
        "abandoned": f"cmxx-steps gave up on {SERVER} after {TIME}, in state .*",
        "peer_gave_up": f"{CLIENT} gave up after {TIME}, before cmxx-steps had answered"}),
    "full backlog": Case(f"{listen(ROCE, PORT, 1)} {connect(ROCE, PORT)} {connect(ROCE, PORT)}", {
        "backlog_full": f"the backlog of cmxx-steps's listener on {SERVER} is full, "
                        f"so {CLIENT} had to wait"}),
    "bad addresses": Case(
        "tcp bind 192.0.2.99 PORT tcp bind fe80::1 PORT tcp resolve 203.0.113.7 PORT "
        f"tcp bind {ROCE} 0 resolve 2001:db8::7 PORT", {
            "address_not_local": "192.0.2.99 is not an address of this host",
            "link_local_without_scope": "a link-local address was given without its interface",
            "no_route": "there is no route to 203.0.113.7",
            "family_mismatch": f"{ROCE} and 2001:db8::7 are of different families"}),
    "bad calls": Case(
        f"{listen(ROCE, PORT)} bind {ROCE} 0 tcp bind {ROCE} PORT tcp bind {ROCE} 999 "
        f"{connect(ROCE, PORT, 'private-data 57')}", {
            "wrong_state": "rdma_bind_addr is not allowed for an id that is listening",
            "port_in_use": r"port PORT is in use by cmxx-steps\[\d+\]",
            "port_privileged": "only a privileged program may bind port 999",
            "private_data_too_long":
                "the private data for rdma_connect is longer than the 56 bytes that fit"},
        prefix=as_user(NOBODY)),
    "no device": Case("tcp resolve 203.0.113.7 PORT", {
        "no_device_on_interface":
            "no RDMA device is attached to spare, which routes to 203.0.113.7"}, spare_interface()),
    "no iWARP listener": Case(connect(IWARP, PORT), {
        "peer_has_no_listener": f"{IWARP}:PORT {NO_LISTENER}"}),
    # siw reports private data at a wild address for these two.
    "not iWARP": Case(f"{TCP_SERVER.format('yes')} {connect(IWARP, PORT)} event", {
        "handshake_failed": f"the iWARP handshake with {IWARP}:PORT failed: .*"}),
    "short iWARP answer": Case(f"{TCP_SERVER.format(SHORT_ANSWER)} {connect(IWARP, PORT)} event", {
        "peer_rejected_or_closed": f"{IWARP}:PORT rejected the request, or closed its TCP .*"}),
}

OTHERS = {
    "new credentials": Case(f"tcp user {NOBODY} bind {ROCE} PORT", {
        "foreign_channel": "cmxx-steps used an event channel that was opened before .*"}),
    "bind without a device": Case("tcp bind 203.0.113.1 PORT", {
        "no_device_on_interface": "no RDMA device is attached to spare, which has 203.0.113.1"},
        spare_interface()),
    "silent neighbour": Case("tcp resolve-briefly 203.0.113.7 PORT", {
        "no_neighbour": f"203.0.113.7, or its gateway, did not answer ARP on spare in {TIME}"},
        spare_interface("veth", "rxe")),
    "small MTU": Case("tcp resolve 203.0.113.7 PORT route", {
        "mtu_too_small": "the MTU of spare is too small for a RoCE packet"},
        spare_interface(device="rxe", mtu=300)),
    "no free port": Case(f"shell 'cat {PORTS} >usual-ports; echo 40000 40001 >{PORTS}' "
                         f"{'tcp bind 0.0.0.0 0 ' * 3} shell 'cat usual-ports >{PORTS}'",
                         {"no_free_port": "every ephemeral port is in use"}),
    "wrong port space": Case(f"ipoib bind {ROCE} PORT", {
        "call_failed": "rdma_bind_addr failed: Invalid argument"}),
    "other address": Case(f"{listen('2001:db8::1', PORT)} {connect(ROCE, PORT)} event", {
        "peer_rejected": f"{SERVER} rejected the request: {REFUSED}",
        "refused_other_address":
            f"refused {CLIENT}: port PORT has a listener, but not for {ROCE} on rxe0"},
        remedies={"peer_rejected": "only on another address",
                  "refused_other_address": "network namespace .* partition"}),
    "reply rejected": Case(f"{offer(ROCE, PORT)} accept use 1 event reject use 2 event", {
        "peer_rejected": f"{CLIENT} rejected the reply: {REFUSED}",
        "refused_by_owner": f"cmxx-steps rejected the reply from {SERVER}"},
        remedies={"peer_rejected": "^Run 'cmxx why'"}),
    "reused QP": Case(f"{listen(ROCE, PORT)} {FROM_ONE_QP} use 0 event {FROM_ONE_QP} event", {
        "peer_found_stale": f"{SERVER} rejected the request: it still has an earlier .*",
        "refused_stale": f"refused {CLIENT}: an earlier connection still has the queue pair .*"}),
    "no datagram service": Case(f"udp resolve {ROCE} PORT route connect event", {
        "peer_has_no_listener": f"{SERVER} {NO_LISTENER}",
        "refused_no_listener": f"refused {CLIENT}: nothing listens on port PORT"}),
    "look-up refused": Case(
        f"udp bind {ROCE} PORT listen 1 udp resolve {ROCE} PORT route connect "
        "use 0 event reject use 1 event", {
            "peer_rejected": f"{SERVER} rejected the request: its program refused the look-up",
            "refused_by_owner": f"cmxx-steps rejected the request from {CLIENT}"}),
    "IPv6 group": Case("udp bind 2001:db8::1 PORT join ff0e::1 0", {
        "join_failed": "cannot join the multicast group ff0e::1: Operation not supported"}),
    "moved neighbour": Case(
        "shell 'ip neighbour add 203.0.113.7 lladdr 2:0:0:0:0:7 dev spare' "
        "tcp resolve 203.0.113.7 PORT route "
        "shell 'ip neighbour change 203.0.113.7 lladdr 2:0:0:0:0:8 dev spare' event",
        {"neighbour_moved": "203.0.113.7 has moved to another MAC address"},
        spare_interface("veth", "rxe")),
    "TCP has the port": Case(f"{TCP_SERVER.format('true')} {listen(IWARP, PORT)}", {
        "tcp_port_in_use": "iWARP needs TCP port PORT on siw0, and a socket has it"}),
    "iWARP backlog": Case(listen(IWARP, PORT, 1) + f" {connect(IWARP, PORT)}" * 2, {
        "backlog_overflow": f"the backlog of cmxx-steps's listener on {IWARP}:PORT is full, .*",
        "peer_rejected_or_closed": f"{IWARP}:PORT rejected the request, or closed its TCP .*"}),
    "iWARP rejected": Case(f"{offer(IWARP, PORT)} reject use 1 event", {
        "peer_rejected_or_closed": f"{IWARP}:PORT rejected the request, or closed its TCP .*",
        "refused_by_owner": rf"cmxx-steps rejected the request from {IWARP}:\d+"}),
}

# Each is over at its last event.
TIME_OUTS = [
    Case(f"{connect(SILENT, PORT)} event", {
        "no_answer": rf"{SILENT}:PORT gave no answer to 16 requests in \d\d s"}),
    Case(f"{offer(ROCE, PORT)} accept event", {
        "no_confirmation": rf"{CLIENT} did not confirm the connection in \d+ (s|min)"}),
    Case(f"{offer(ROCE, PORT)} use 1 event", {
        "no_decision": rf"{SERVER} got the request, but its program neither accepted nor "
                       r"rejected it in \d+ (s|min)"}),
    Case(f"{establish(ROCE, PORT)} use 1 disconnect event", {
        "no_disconnect_answer": f"{SERVER} did not answer the disconnect"},
        remedies={"no_disconnect_answer": "^The peer's program did not call rdma_disconnect"}),
]
