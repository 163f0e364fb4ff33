# SPDX-License-Identifier: GPL-2.0
"""What only Debian 13 has: its compiler, and the commands that its newest kernel adds."""

import pytest

from programs import await_no_ids, gid_of, ping
from rig import BUILD, CACHE, SOURCE, Machine, kernels, modules, subnet
from rig.host import CPUS, step
from ucm_guest import scenario

pytestmark = pytest.mark.slow

# What is expected here is expected of Linux's own modules too.
NEWEST = [Machine("backports", stack, cpus=1, poisoned=True) for stack in modules.STACKS]


def in_boot(name, machines):
    return [pytest.param(each, id=each.stack, marks=pytest.mark.xdist_group(f"{name}-{each.stack}"))
            for each in machines]


on_rxe = pytest.mark.parametrize("newest", in_boot("rxe", NEWEST))
on_a_card = pytest.mark.parametrize("newest", in_boot("card", [
    Machine("backports", stack, ("mlx4",), poisoned=True) for stack in modules.STACKS]))


@pytest.fixture
def guest(guests, newest):
    modules.build_tools()
    return guests(newest)[0]


def test_the_programs_build_without_a_warning():
    tree = BUILD / "debian13"
    tree.mkdir(parents=True, exist_ok=True)
    for path in SOURCE.iterdir():
        if path != BUILD and not (tree / path.name).is_symlink():
            (tree / path.name).symlink_to(path)
    debian_13 = kernels.toolchain_of("trixie")
    output = step("Building the tools on Debian 13", debian_13.command([
        "make", f"-j{CPUS}", "-C", tree, "tools", f"CXX=CCACHE_DIR={CACHE}/ccache ccache g++"]))
    assert "warning" not in output
    assert "Usage" in step("Running cmxx on Debian 13",
                           debian_13.command([tree / "build/bin/cmxx", "--help"]))


@on_rxe
def test_a_program_writes_its_own_events(guest):
    assert scenario(guest, "own-events") == (
        "user: ok; internal: ok; established: EINVAL; no such id: ENOENT; no uid: EINVAL; "
        "USER -7 0x1122334455667788; INTERNAL 0 0x2; "
        "migrated: [USER 1]; left behind: []; read before the destroy: 3; after it: []")


@on_rxe
def test_a_programs_own_events_are_bounded(guest, newest):
    assert scenario(guest, "many-own-events") == {
        "ours": "written: 16384; after migrating: ENOBUFS; after reading: ok",
        "linux": "written: 100000; after migrating: ok; after reading: ok"}[newest.stack]


@on_rxe
def test_roce_has_no_services(guest):
    assert scenario(guest, "no-services") == (
        "unbound: EINVAL; bound: EOPNOTSUPP; records: ENODATA; no room: ENOSPC; "
        "resolve: [ADDR_RESOLVED]; resolved: EINVAL")


@on_rxe
def test_rxe_runs_on_a_tunnel(guest, port):
    guest.check("""modprobe tun; ip tuntap add tun0 mode tun; ip link set tun0 up
        ip address add 203.0.113.1/24 dev tun0; rdma link add rxe1 type rxe netdev tun0""")
    ping(guest, guest, "203.0.113.1", port)


@on_rxe
def test_the_tracepoints_have_their_new_names(guest):
    listed = guest.check("grep -E '^(rdma|ib)_cma:.*mra' /sys/kernel/tracing/available_events")
    assert sorted(listed.split()) == [
        "ib_cma:icm_mra_unknown_err", "ib_cma:icm_prepare_mra_unknown_err", "ib_cma:icm_send_mra",
        "rdma_cma:cm_prepare_mra"]


def service_record(number, gid, name):
    """A line of opensm's database."""
    digits = gid.replace(":", "")
    return (f"Service Record: id={number:#018x} gid=0x{digits[:16]}:0x{digits[16:]} pkey=0xffff "
            f"lease=0xffffffff key=0x0:0x0 name='{name}' data8=0x0:0x0 data16=0x0:0x0 "
            "data32=0x0:0x0 data64=0x0:0x0 modified_time=0x0 lease_period=0xffffffff")


@on_a_card
@pytest.mark.disruptive
def test_a_service_leads_to_a_connection(guest, newest):
    gid = gid_of(guest, newest.device_name())
    # The first is port 9000 of InfiniBand's port space. The others need several packets.
    records = [service_record(0x13f2328, gid, "echo"),
               *(service_record(0x5000 + n, gid, "crowd") for n in range(5))]
    (guest.share / "services").write_text("\n".join(records) + "\n")
    guest.check(f"""{subnet.AWAIT_OPENSM}\n{subnet.STOP_OPENSM}
        {subnet.start_opensm("--sadb_file /run/share/services")}""")
    guest.eventually("saquery ServiceRecord | grep crowd")
    # A "!" marks stray bytes in a record's reserved field, which Linux passes on.
    shown = scenario(guest, "services")
    assert (shown.replace("!", "") if newest.stack == "linux" else shown) == (
        "unknown: [ADDRINFO_ERROR -61]; "
        "by name: [ADDRINFO_RESOLVED]; again: EINVAL; 1: echo; route: [ROUTE_RESOLVED]; "
        "listener: [CONNECT_REQUEST]; "
        "by number: [ADDRINFO_RESOLVED]; 1: crowd; "
        "several: [ADDRINFO_RESOLVED]; 5: crowd crowd crowd")

    guest.check(subnet.kill_opensm())
    assert scenario(guest, "silent-administrator") == (
        "destroy while asking: ok; unanswered: [ADDRINFO_ERROR -110]")
    await_no_ids(guest)
