# SPDX-License-Identifier: GPL-2.0
"""cmxx status, list, why and stats, on real connections and failures."""

import json
import re
from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

import failures
from inspection import (IWARP, NOBODY, REMOVE_SPARE, ROCE, SILENT, Case, as_user, ask, ask_until,
                        connect, establish, findings, listen, offer, spare_interface, stage)
from programs import cm_counters, gid_of, live_connection
from rig import modules, nvme, subnet

pytestmark = pytest.mark.devices("rxe")
slow = pytest.mark.slow
on_a_card = pytest.mark.devices("hermon")


@pytest.fixture(autouse=True)
def our_stack(machine):
    if machine.stack != "ours":
        pytest.skip("Linux's modules keep no records")


@pytest.fixture
def guest(tools, guests, machine):
    """One boot serves both software transports."""
    return guests(machine if machine.cards else replace(machine, devices=("rxe", "siw")))[0]


@pytest.fixture
def spare(guest):
    """For a test that makes the spare interface."""
    yield
    guest.stop_jobs()
    guest.check(REMOVE_SPARE)


@pytest.mark.parametrize("case", [
    *(pytest.param(case, id=name) for name, case in failures.QUICK.items()),
    *(pytest.param(case, id=name, marks=slow) for name, case in failures.OTHERS.items())])
def test_why_names_the_cause(guest, spare, port, case):
    case.verify(guest, case.start(guest, port), port)


@slow
def test_why_names_the_time_outs(tools, guests, machine, debian_kernel, port):
    """The clock of a counted guest leaps over the waits, of which some take many minutes."""
    [guest] = guests(replace(machine, counted=True))
    for number, case in enumerate(failures.TIME_OUTS, port + 1000):
        case.verify(guest, case.start(guest, number), number)


@slow
@on_a_card
@pytest.mark.disruptive
def test_infiniband(guest, device, port):
    assert findings(guest) == {"port_down": "note"}  # the second port has no cable
    status, _ = ask(guest, "status")["devices"][0]["ports"]
    assert (status["transport"], status["interfaces"][0]["name"]) == ("infiniband", "net0")

    def provoke(steps, **causes):
        case = Case(steps, causes)
        case.verify(guest, case.start(guest, port), port)

    own = gid_of(guest, device)
    provoke("ib resolve fec0::7 PORT",
            no_port_for_gid="no active InfiniBand port is in the subnet and partition of fec0::7")
    provoke("ib resolve fe80::7 PORT route",
            no_path=f"the subnet manager gave no path from {device} to fe80::7")
    pid = stage(guest, f"ib bind {own} {port} listen 1")
    [listener] = ask(guest, f"list --pid {pid} --local [{own}]:{port}")
    assert (listener["family"], listener["transport"]) == ("ib", "infiniband")

    guest.model.apply("--affect sa --drop 100%")
    provoke("ib resolve fe80::8 PORT route",
            no_subnet_manager=f"no subnet manager answers on {device}, .* to fe80::8")
    guest.model.heal()
    guest.check(subnet.STOP_OPENSM)
    guest.model.apply("--link-down 1")
    guest.check(subnet.await_port(device, state="DOWN"))
    assert findings(guest) == {"port_down": "problem"}
    provoke(f"ib resolve {own} PORT route", port_down=f"{device} is down, so .* cannot be reached")
    guest.model.apply("--link-up 1")
    guest.check(subnet.await_port(device, state="INIT"))
    assert findings(guest)["no_subnet_manager"] == "problem"
    guest.check(f"{subnet.start_opensm()}; {subnet.await_port(device)}; rmmod ib_ipoib")
    assert findings(guest)["no_ipoib"] == "problem"


def test_who_sees_what(guest, port):
    user, other = as_user(port), as_user(port + 1000)
    pid = stage(guest, f"{listen(ROCE, port)} tcp bind 192.0.2.99 {port}", user)
    guest.check(f"{other} cmxx-steps tcp bind {ROCE} {port}")

    assert [each["pid"] for each in ask(guest, "why", user)] == [pid]
    assert [each["message"] for each in ask(guest, "why", other)] == [
        f"port {port} is in use by a process of uid {port}"]
    assert [each["uid"] for each in ask(guest, f"why --port {port}")] == [port, port + 1000]
    [hidden] = ask(guest, f"list --port {port}", other)
    assert (hidden["uid"], hidden["pid"], hidden["process"]) == (port, None, None)
    assert "needs sudo" in guest.check(f"{other} cmxx list --pid {pid} 2>&1")
    assert ask(guest, "why", "unshare --net") == ask(guest, "list", "unshare --net") == []


@slow
def test_root_of_a_user_namespace_sees_only_its_own(guest, port):
    guest.check(f"cmxx-steps tcp bind 192.0.2.99 {port}")
    assert ask(guest, "why", f"{as_user(port)} unshare --map-root-user") == []
    inside = guest.check(f"""{as_user(port)} unshare --map-root-user --net sh -c \
        'cmxx-steps tcp bind 0.0.0.0 9000 tcp bind 0.0.0.0 9000; cmxx why'""")
    assert "port 9000 is in use" in inside and "192.0.2.99" not in inside
    assert ask(guest, f"why --user {port}") == []


@slow
def test_repeats_merge_and_each_user_has_a_bounded_ring(guest, port):
    quiet, noisy = port, port + 1000
    guest.check(f"{as_user(quiet)} cmxx-steps tcp {'bind 192.0.2.99 9000 ' * 5}")
    guest.check(f"{as_user(noisy)} cmxx-steps tcp $(seq -f 'bind 192.0.2.99 %g' 2001 3000)")
    assert [each["count"] for each in ask(guest, f"why --user {quiet}")] == [5]
    assert "5 times in" in guest.check(f"cmxx why --user {quiet}")
    kept = [each["local_port"] for each in ask(guest, f"why --user {noisy}")]
    assert kept == list(range(3001 - 256, 3001))


STATES = {
    f"tcp bind {ROCE} PORT": ["bound"],
    f"tcp resolve {ROCE} PORT tcp resolve {ROCE} PORT route": ["address-resolved",
                                                               "route-resolved"],
    f"{offer(ROCE, 'PORT')} accept use 1 event": ["accepted", "listening", "replied"],
    offer(ROCE, "PORT"): ["awaiting-decision", "listening", "offered"],
    f"{establish(ROCE, 'PORT')} disconnect use 1 event": ["disconnected", "disconnecting",
                                                          "listening"],
    f"{connect(ROCE, 'PORT')} event": ["failed"],
    offer(IWARP, "PORT"): ["listening", "offered", "requesting"],
    establish(IWARP, "PORT"): ["established", "established", "listening"],
}


@slow
@pytest.mark.parametrize("steps", STATES, ids=["+".join(each) for each in STATES.values()])
def test_list_has_the_true_states(guest, port, steps):
    def states(ids):
        return sorted(each["state"] for each in ids)

    pid = stage(guest, steps.replace("PORT", str(port)))
    assert states(ask_until(guest, f"list --pid {pid}",
                            lambda ids: states(ids) == STATES[steps])) == STATES[steps]


@pytest.mark.older_kernel
@slow
def test_list_agrees_with_rdma_resource(guest, port):
    live_connection(guest, port)
    listener, passive, active = ask(guest, f"list --port {port} --process rping")
    assert passive["passive"] and not active["passive"]
    assert passive["pid"] == listener["pid"] != active["pid"]
    for each in (passive, active):
        assert re.search(
            f"lqpn {each['qp_number']} .* pid {each['pid']} .*"
            f"src-addr {ROCE}:{each['local_port']} dst-addr {ROCE}:{each['peer_port']}",
            guest.check("rdma resource show cm_id"))


def test_list(guest, port):
    pid = stage(guest, rf"name $'\e[2J\xff' {establish(ROCE, port)} {connect(SILENT, port)}")
    ids = ask_until(guest, f"list --pid {pid}",
                    lambda ids: any((each["retries"] or 0) > 1 for each in ids))
    assert sorted(each["state"] for each in ids) == ["established"] * 2 + ["listening",
                                                                           "requesting"]
    [unanswered] = (each for each in ids if each["state"] == "requesting")
    assert unanswered["peer_address"] == SILENT
    assert 1 < unanswered["retries"] < 16 and unanswered["age_seconds"] > 0
    state, space, local, _, device, _, _, backlog, process = guest.check(
        f"cmxx list -H --listening --port {port}").split()
    assert (state, space, local, device, backlog, process) == (
        "listening", "tcp", f"{ROCE}:{port}", "rxe0/1", "0/8", rf"\x1b[2J\xff[{pid}]")


@slow
def test_filters_find_wildcard_listeners(guest, port):
    pid = stage(guest, f"{listen('0.0.0.0', port)} {listen('::', port + 1000)}")
    for arguments, hosts in {
            "--device rxe0": ["0.0.0.0", "::"], f"--local {ROCE}": ["0.0.0.0", "::"],
            f"--address {ROCE}:{port}": ["0.0.0.0"], f"--address {ROCE}:{port + 1000}": ["::"],
            "--local 2001:db8::1": ["::"], f"--address {SILENT}": [], f"--peer {ROCE}": []}.items():
        listed = ask(guest, f"list --pid {pid} {arguments}")
        assert [each["local_address"] for each in listed] == hosts, arguments


@slow
@pytest.mark.disruptive
def test_kernel_consumers(guest, debian_kernel, services, port):
    export = nvme.Export(guest, ROCE, port)
    export.open()
    export.connect(guest)
    listener, *connections = ask(guest, f"list --port {port}")
    assert (listener["state"], listener["kernel"], listener["process"]) == (
        "listening", True, "nvmet_rdma")
    assert {(each["process"], each["passive"], each["state"]) for each in connections} == {
        ("nvmet_rdma", True, "established"), ("nvme_rdma", False, "established")}

    guest.check(f"cmxx-steps tcp bind {ROCE} {port} {connect(ROCE, port, 'private-data 8')} event")
    words = guest.check(f"cmxx why --port {port}")
    assert f"port {port} is in use by [nvmet_rdma]" in words
    assert f"nvmet_rdma rejected the request from {ROCE}:" in words
    assert ask(guest, "why --process nvmet-rdma", as_user(NOBODY)) == []
    guest.check("rdma link delete rxe0")
    assert "rxe0 was removed while nvmet_rdma used it" in guest.check("cmxx why -c device_removed")


@pytest.mark.parametrize("transport, address", [
    ("roce", ROCE), pytest.param("iwarp", IWARP, marks=slow)])
def test_stats_count_what_ran(guest, port, transport, address):
    # siw is refused at once, by the call.
    refused = f"{connect(address, port)} {'event' * (transport == 'roce')} "
    before = ask(guest, "stats")["transports"][transport]
    guest.check(f"""cmxx bench --qp --warmup 0 --count 20 --address {address} --port {port}
        cmxx-steps {refused * 3}""")
    after = ask(guest, "stats")["transports"][transport]

    def growth(*path):
        new, old = after, before
        for key in path[:-1]:
            new, old = new[key], old[key]
        return new.get(path[-1], 0) - old.get(path[-1], 0)

    assert [growth(name) for name in ("connects", "connected", "requests", "accepted")] == [
        23, 20, 20, 20]
    assert growth("closed") == 40 and growth("connect_time", "count") == 20
    assert growth("failures", "peer_has_no_listener") == 3
    assert growth("rejects_received", "invalid_service_id") == 3 * (transport == "roce")


@slow
def test_ports_have_rates_from_the_second_report_on(guest):
    first, second = (json.loads(line)["ports"][0]["per_second"] for line in guest.check(
        "cmxx stats --watch 1ms --count 2 --json").splitlines())
    assert first is None and second.keys() == {"retransmissions", "drops"}
    once, again = re.findall(r"  retransmissions +\d+ +(\S+)",
                             guest.check("cmxx stats --watch 1ms --count 2"))
    assert once == "-" and re.fullmatch(r"\d+\.\d\d", again)


@slow
@pytest.mark.disruptive
def test_retransmissions_and_a_hostile_device_name(guest, port):
    pid = stage(guest, connect(SILENT, port))
    ask_until(guest, f"list --pid {pid}", lambda ids: ids[0]["retries"] > 1)
    guest.stop_jobs()
    retried = cm_counters(guest, "rxe0")["cm_tx_retries/req"]
    guest.check(r"""rdma dev set rxe0 name $'a"\\\e\n\xff'""")
    samples = [each for family in text_string_to_metric_families(
        guest.check("LC_ALL=C.UTF-8 cmxx stats --prometheus")) for each in family.samples]
    [sample] = (each for each in samples if each.labels.get("message") == "req")
    assert sample.value == retried > 1
    assert sample.labels["device"] == r'a"\\x1b\x0a\xff'
    for command in ("status", "stats", "why", "status --json", "stats --json"):
        assert re.fullmatch(r"[ -~\n]+", guest.run(f"cmxx {command}").output)


def test_status_of_a_healthy_host(guest):
    status = ask(guest, "status", as_user(NOBODY))
    assert status["healthy"] and status["findings"] == []
    assert {(name, each["loaded"]["maker"], each["installed"]["maker"])
            for name, each in status["modules"].items()} == {
                (name, "cmxx", "cmxx") for name in modules.MODULES}
    assert [(device["name"], port["transport"], port["state"], interface["addresses"][0])
            for device in status["devices"] for port in device["ports"]
            for interface in port["interfaces"]] == [
                ("rxe0", "roce", "active", f"{ROCE}/24"),
                ("siw0", "iwarp", "active", f"{IWARP}/24")]


def privately(script):
    """A prefix that runs the script, and then the command, with mounts of their own."""
    return f"unshare --mount sh -ec '{script}; exec \"$@\"' -"


ON_RXE = spare_interface(device="rxe")
BROKEN = [
    ("no_device_node", "problem", "", privately("mount -t tmpfs none /dev/infiniband")),
    ("no_access", "problem", "", privately("mount -t tmpfs -o mode=755 none /dev/infiniband; "
                                           "cd /dev/infiniband; touch rdma_cm uverbs0 uverbs1")
     + f" {as_user(NOBODY)}"),
    ("no_provider", "problem", "", privately("mount -t tmpfs none /etc/libibverbs.d")),
    ("locked_memory", "problem", "", f"prlimit --memlock=65536 {as_user(NOBODY)}"),
    ("locked_memory", "problem", "", "prlimit --memlock=65536 setpriv --bounding-set -ipc_lock"),
    ("locked_memory", "problem", "", "prlimit --memlock=65536 unshare --map-root-user"),
    ("no_interface", "problem", "", "unshare --net"),
    ("mtu_too_small", "problem", spare_interface(device="rxe", mtu=351), ""),
    ("interface_down", "problem", f"{ON_RXE}; ip link set spare down", ""),
    ("port_down", "problem", spare_interface("veth", "rxe") + "; ip link set far down; "
     + subnet.await_port("spare0", state="DOWN"), ""),
    ("no_address", "note", f"{ON_RXE}; ip -4 address flush spare", ""),
]


@slow
@pytest.mark.parametrize("finding, severity, setup, prefix", BROKEN,
                         ids=[each[0] for each in BROKEN])
def test_status_finds(guest, spare, finding, severity, setup, prefix):
    guest.check(setup)
    assert findings(guest, prefix) == {finding: severity}


@slow
def test_status_exempts_who_may_lock_any_amount(guest):
    assert findings(guest, "prlimit --memlock=65536") == {}


@slow
def test_status_of_a_container_with_a_macvlan_and_one_node(guest, debian_kernel, spare):
    """Its macvlan has the name of rxe0's interface outside."""
    guest.check(f"""{ON_RXE}; modprobe macvlan; ip netns add box
        ip link add link spare name inner netns box type macvlan
        ip -n box link set inner name net0 up; ip -n box address add 203.0.113.2/24 dev net0
        until grep -qs cb00:7102 /sys/class/infiniband/spare0/ports/1/gids/*; do sleep 0.1; done""")
    node = guest.check("basename $(dirname $(grep -l spare0 /sys/class/infiniband_verbs/*/ibdev))")
    inside = "ip netns exec box " + privately(
        f"cd /dev/infiniband; mount -t tmpfs none /mnt; cp -a rdma_cm {node.strip()} /mnt; "
        "mount --bind /mnt /dev/infiniband")
    assert findings(guest, inside) == {"no_interface": "note", "no_device_node": "note"}
    assert re.findall(r"(\w+)/1 .* net0 ", guest.check(f"{inside} cmxx status")) == ["spare0"]
    guest.check("ip netns delete box")


@slow
def test_status_names_a_bond_member_that_is_set_down(guest, debian_kernel, spare):
    guest.check(f"""{ON_RXE}; ip -4 address flush spare; ip link set spare down
        modprobe bonding max_bonds=0; ip link add team up type bond; ip link set spare master team
        ip address add 203.0.113.1/24 dev team; ip link set spare down
        {subnet.await_port("spare0", state="DOWN")}""")
    assert "ip link set spare up" in guest.run("cmxx status").output
    guest.check("ip link delete team")


@slow
def test_status_accepts_an_address_on_a_vlan_and_the_smallest_mtu(guest, debian_kernel, spare):
    guest.check(f"""{spare_interface(device='rxe', mtu=352)}; ip -4 address flush spare
        modprobe 8021q; ip link add link spare name tagged up type vlan id 5
        ip address add 203.0.113.1/24 dev tagged""")
    assert findings(guest) == {}
    assert re.search(r"spare0/1 +RoCE +active +tagged +352 +203.0.113.1/24\n",
                     guest.check("cmxx status"))
    guest.check("ip link set tagged down")
    assert findings(guest) == {"interface_down": "problem"}
    assert "ip link set tagged up" in guest.run("cmxx status").output


@slow
@pytest.mark.parametrize("first, second", [("rxe", "siw"), ("siw", "rxe")])
def test_two_kinds_of_device_on_one_interface(guest, spare, port, first, second):
    guest.check(f"""{spare_interface(device=first)}
        rdma link add spare1 type {second} netdev spare""")
    assert findings(guest) == {"shared_interface": "note"}
    pid = stage(guest, f"tcp resolve 203.0.113.7 {port}")
    assert [each["device"] for each in ask(guest, f"list --pid {pid}")] == ["spare0"]
    guest.stop_jobs()
    guest.check("rdma link delete spare1")


@slow
@pytest.mark.disruptive
def test_status_of_the_modules(tools, guests, machine, debian_kernel):
    [guest] = guests(replace(machine, stack="linux", devices=()))
    ours = machine.prepare()[2]
    assert findings(guest) == {"no_device_node": "problem", "no_device": "problem"}
    assert "modprobe rdma_ucm" in guest.run("cmxx list").output
    guest.check(f"test ! -e /sys/module/ib_core; modprobe -a rdma_ucm rdma_rxe; {ON_RXE}")

    assert findings(guest) == {"not_cmxx": "note"}
    for command in ("list", "why", "stats"):
        done = guest.run(f"cmxx {command}")
        assert done.status == 1 and "needs cmxx's modules" in done.output
    guest.check("mkdir /usr/src/cmxx-0; touch /usr/src/cmxx-0/dkms.conf")
    assert findings(guest) == {"not_built": "note"}

    guest.check(f"""cd /lib/modules; linux=$(readlink $(uname -r)); rm $(uname -r)
        cp -r {ours} .; ln -s $linux linux""")
    assert findings(guest) == {"installed_not_loaded": "problem"}
    guest.check("rmmod rdma_ucm rdma_cm iw_cm; modprobe iw_cm")
    assert findings(guest)["loaded_mix"] == "problem"
    guest.check("rmmod ib_cm; modprobe rdma_ucm")
    assert findings(guest) == {}
    removed = privately("mount --bind /lib/modules/linux /lib/modules/$(uname -r)")
    assert findings(guest, removed) == {"not_built": "note", "installed_not_loaded": "problem"}

    updates = "cd /lib/modules/$(uname -r)/updates"
    guest.check(f"{updates}; objcopy --remove-section .note.gnu.build-id rdma_cm.ko")
    assert "another build" in guest.run("cmxx status").output
    guest.check("echo 1 >/sys/module/module/parameters/sig_enforce")
    assert findings(guest) == {"unsigned_modules": "problem"}
    # depmod takes long, and modinfo only follows its index.
    guest.check(f"{updates}; xzcat -f ../kernel/drivers/infiniband/core/ib_cm.ko* >ib_cm.ko")
    assert findings(guest) == {"installed_mix": "problem"}
