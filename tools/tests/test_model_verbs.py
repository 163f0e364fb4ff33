# SPDX-License-Identifier: GPL-2.0
"""The verbs of a card and its driver, through verbs-test, and all that the card refuses."""

import re
from dataclasses import replace

import pytest

from rig import subnet
from rig.machine import CARDS

pytestmark = pytest.mark.devices(*CARDS)

LAWFUL_GROUPS = ["transfers", "routes", "completions", "shared", "states", "regions", "windows",
                 "traffic"]

STALE_KEY = "is not the current"
OTHER_DOMAIN = "is in PD"
OUTSIDE = "are outside key"
THEN_NO_ANSWER = r".*\n.*refused \(retries\): .*did not answer 1 tries"
RIGHTS = {"read": "remote read", "write": "remote write", "atomic": "atomic"}

# For each kind of violation, the cases in their order and the reason that the model logs.
# The cases themselves check the completions, events and errors.
VIOLATIONS = {
    "key": {
        "wrong_lkey": STALE_KEY,
        "wrong_receive_lkey": STALE_KEY,
        "wrong_rkey": STALE_KEY,
        "deregistered_rkey": "names no region or window",
        "wrong_q_key": "Q_Key 0x1234abce is not that of QP",
        "wrong_p_key": "P_Key 0x0 does not admit it",
        "window_as_lkey": "is no lkey",
        "type_1_old_key": STALE_KEY,
        "type_1_unbound": "is not bound",
        "type_2_after_local_invalidation": "is not valid now",
        "type_2_after_remote_invalidation": "is not valid now",
        "bad_write_behind_a_read": STALE_KEY},
    "domain": {
        "foreign_lkey": OTHER_DOMAIN,
        "foreign_rkey": OTHER_DOMAIN,
        "foreign_address_handle": f"address handle {OTHER_DOMAIN}",
        "foreign_window": OTHER_DOMAIN,
        "type_2_through_another_qp": "is bound through QP"},
    "access": {
        **{f"{holder}_lacks_{name}":
           f"does not allow {right}s" if holder == "qp" else f"lacks the {right} right"
           for holder in ("region", "qp", "type_1", "type_2") for name, right in RIGHTS.items()},
        "receive_into_read_only": "lacks the local write right",
        "read_into_read_only": "lacks the local write right",
        "bind_without_the_right": "lacks the bind right",
        "writable_window_on_read_only": "lacks the local write right",
        "invalidating_type_1": "may not be invalidated"},
    "bounds": dict.fromkeys([
        "gather_past_the_end", "write_past_the_end", "read_before_the_start",
        "address_wraps_around", "past_type_1", "past_type_2", "past_zero_based", "before_type_1",
        "before_type_2", "window_past_its_region"], OUTSIDE),
    "state": {
        "binding_a_bound_type_2": "is still bound",
        "deregistering_under_a_window": "1 windows are bound to region",
        "send_in_reset": "is in state RESET",
        "send_in_init": "cannot send in state INIT",
        "send_in_rtr": "cannot send in state RTR",
        "receive_in_init": "cannot receive in state INIT" + THEN_NO_ANSWER,
        "transition_from_the_wrong_state": "is in state RTR, not RTS"},
    "ownership": {
        "doorbell_before_the_owner_bit": "still has the old owner bit",
        "doorbell_of_another_context": "belongs to UAR",
        "request_taken_back": "was taken back"},
    "length": {
        "receive_too_small": "100 bytes do not fit a WQE with 99",
        "datagram_over_the_mtu": "a message of 4097 bytes",
        "packet_over_the_path_mtu": "257 bytes on a path with an MTU of 256"},
    "format": {
        "unknown_opcode": "has no opcode 0x7",
        "misaligned_atomic": "is misaligned",
        "read_on_uc": "has no opcode 0x10"},
    "overrun": {
        "completion_queue_overrun": "all 4 entries are unread",
        "more_reads_than_agreed": "more than 1 reads outstanding"},
    "address": {
        "peer_at_another_lid": "is connected to LID" + THEN_NO_ANSWER,
        "datagram_to_another_gid": "the port has no GUID",
        "address_handle_of_another_port": "is for port 2"},
    "retries": {
        "peer_is_gone": "did not answer 3 tries",
        "peer_posts_no_receive": "no receive posted for 4 tries"},
}

# What a card that has just been left by its driver answers: the command, its status, and the log.
BAD_OPCODE, BAD_SYSTEM_STATE, ICM_ERROR = 0x2, 0x4, 0xc
NOP = "0x31"
EARLY_COMMANDS = [
    ("0xff6", BAD_SYSTEM_STATE, "order", "RUN_FW: MAP_FA has mapped 0 of"),
    ("0x3", BAD_SYSTEM_STATE, "order", "QUERY_DEV_CAP: RUN_FW has to come first"),
    ("0x7", BAD_SYSTEM_STATE, "order", "INIT_HCA: MAP_ICM_AUX has to come first"),
    ("0x16", BAD_SYSTEM_STATE, "order", "SW2HW_CQ: INIT_HCA has to come first"),
    ("0x7ff", BAD_OPCODE, "format", "there is no command 0x7ff"),
    (f"0x4:{1 << 40:#x}", ICM_ERROR, "mapping", "QUERY_FW: no RAM to write at 0x10000000000"),
]


@pytest.fixture
def guest(guests, machine, device):
    guest, = guests(replace(machine, model_options=("--ports", "2")))
    if not (ready := guest.share / "port-2-is-active").exists():
        guest.check(subnet.await_port(device, 2))
        ready.touch()
    return guest


def run_logged(guest, script):
    """The script's output, and what the model logged meanwhile."""
    before = len(guest.model.log())
    result = guest.run(script)
    log = guest.model.log()[before:]
    assert result.status == 0, result.output + log
    return result.output, log


def passed_cases(output):
    return re.findall(r"^ok (\w+)$", output, re.MULTILINE)


def check_lawful(guest, device, *groups):
    output, log = run_logged(guest, f"verbs-test {device} {' '.join(groups)}")
    assert passed_cases(output)
    assert log == ""


def assert_refusals(log, refusals):
    """The log has a line for each kind and reason, in order, and no other."""
    rest = log
    for kind, reason in refusals:
        found = re.match(rf".*refused \({kind}\): .*{reason}.*\n", rest)
        assert found, f"next should be ({kind}) {reason}, but the log goes on:\n{rest}"
        rest = rest[found.end():]
    assert rest == ""


def check_violations(guest, device, kind):
    output, log = run_logged(guest, f"verbs-test {device} {kind}")
    assert passed_cases(output) == list(VIOLATIONS[kind])
    assert_refusals(log, [(kind, reason) for reason in VIOLATIONS[kind].values()])


@pytest.mark.parametrize("group", LAWFUL_GROUPS)
def test_lawful_use(guest, device, group):
    check_lawful(guest, device, group)


@pytest.mark.parametrize("kind", VIOLATIONS)
def test_violation(guest, device, kind):
    check_violations(guest, device, kind)


def test_dropped_packets(guest, device):
    before = guest.model.counters()
    guest.model.apply("--affect rc,uc --drop 2%")
    check_lawful(guest, device, "traffic", "loss")
    new = guest.model.counters() - before
    assert new["faults.dropped"] and new["retransmissions"]


def test_delayed_completions(guest, device):
    guest.model.apply("--delay-completions 1ms")
    check_lawful(guest, device, "traffic", "completions")


@pytest.mark.slow
def test_delayed_packets(guest, device):
    before = guest.model.counters()
    guest.model.apply("--affect rc --delay 1ms --jitter 1ms")
    check_lawful(guest, device, "traffic")
    assert (guest.model.counters() - before)["faults.delayed"]


@pytest.mark.slow
@pytest.mark.older_kernel
@pytest.mark.parametrize("delay", ["0", "2ms"])
def test_every_case(guest, device, delay):
    guest.model.apply(f"--delay-completions {delay}")
    check_lawful(guest, device, *LAWFUL_GROUPS)
    for kind in VIOLATIONS:
        check_violations(guest, device, kind)


@pytest.mark.disruptive
def test_commands_out_of_order(guest, device):
    card, log = run_logged(guest, f"""card=$(realpath /sys/class/infiniband/{device}/device)
        rmmod ib_ipoib
        {subnet.STOP_OPENSM}
        basename $card >$card/driver/unbind
        echo 1 >$card/enable
        printf '\\6' | dd of=$card/config bs=1 seek=4 status=none  # memory space and bus master
        echo $card""")
    assert log == ""

    commands = " ".join(command for command, *_ in EARLY_COMMANDS)
    output, log = run_logged(guest,
                             f"verbs-test --commands {card.strip()}/resource0 {commands} {NOP}")
    assert [int(status, 16) for status in output.split()] == [
        *(status for _, status, *_ in EARLY_COMMANDS), 0]
    assert_refusals(log, [row[2:] for row in EARLY_COMMANDS])
