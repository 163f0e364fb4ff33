# SPDX-License-Identifier: GPL-2.0
"""Each checker sees our C++: it reports a bug that is planted in a scratch copy of the modules."""

import re
import shutil
import socket
from contextlib import suppress
from dataclasses import dataclass, replace

import pytest

from programs import ping
from rig import SOURCE, KernelWarning, Machine, boot, kernels, leaks, modules
from rig.host import step
from rig.machine import setup_script

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("checkers")]

RDMA_PS_TCP = 0x106


@dataclass(frozen=True)
class Site:
    """A function that a wildcard listener passes through, and how it knows the port."""

    module: str
    file: str
    function: str
    port: str


IN_RDMA_UCM = Site("rdma_ucm", "cma/user/commands.cpp", "bind_to", "Address::of(address).port()")
IN_RDMA_CM = Site("rdma_cm", "cma/binding.cpp", "claim_named", "port")
IN_IB_CM = Site("ib_cm", "mad/api.cpp", "share_listener", "u16(network_order(service))")
IN_IW_CM = Site("iw_cm", "cma/iwarp/api.cpp", "iw_cm_listen", "Address::of(id->local_addr).port()")


@dataclass(frozen=True)
class Bug:
    site: Site
    code: str
    report: str


# `opaque` keeps the compiler from proving a bug, and so from removing it.
OPAQUE = 'const auto opaque = [](auto value) { asm volatile("" : "+r"(value)); return value; };'

BUGS = {
    # First, since a report from KASAN turns lockdep off. An accept takes these in the other order.
    "lock-inversion": Bug(IN_RDMA_CM, """
        const auto outer = id().qp_mutex.lock();
        const auto inner = id().handler_mutex.lock();""",
                          r"circular locking dependency.*rdma_cm.user_handler.*rdma_cm.qp"),
    "use-after-free": Bug(IN_RDMA_CM, """
        rdma_cm_id* gone = TRY(check(rdma_create_user_id(nullptr, nullptr, RDMA_PS_TCP, {})));
        rdma_destroy_id(gone);
        opaque(opaque(gone)->ps);""", "KASAN: slab-use-after-free"),
    "heap-overrun": Bug(IN_RDMA_UCM, """
        const auto copy = TRY(Box<u64>::make(GFP_KERNEL));
        __builtin_memcpy(opaque(copy.get()), &address, opaque(sizeof(u64) + 1));""",
                        "KASAN: slab-out-of-bounds"),
    "stack-overrun": Bug(IN_IB_CM, """
        std::array<u32, 4> words{};
        opaque(opaque(words.data())[words.size()]);""", "KASAN: stack-out-of-bounds"),
    "global-overrun": Bug(IN_IW_CM, """
        static std::array<u32, 4> words;
        opaque(opaque(words.data())[words.size()]);""", "KASAN: global-out-of-bounds"),
    "wide-shift": Bug(IN_RDMA_CM, "opaque(1U << opaque(32));", "UBSAN: shift-out-of-bounds"),
    "sleep-under-spinlock": Bug(IN_RDMA_CM, """
        const auto list = manager->bind_lists.lock({space_, port});
        ignore(Box<u64>::make(GFP_KERNEL));""", "sleeping function called from invalid context"),
    # Several, since a stale pointer on some stack can hide one.
    "leak": Bug(IN_IW_CM, """
        for (int leaked = 0; leaked < 8; ++leaked)
            allocate<std::array<u8, 200>>(GFP_KERNEL);""", "unreferenced object"),
    "unchecked-allocation": Bug(IN_RDMA_UCM, """
        const auto copy = Box<u32>::adopt(allocate<u32>(GFP_KERNEL));
        *opaque(copy.get()) = handle;""", "KASAN: null-ptr-deref"),
}
# A bug strikes when a program listens on its port.
PORTS = {name: port for port, name in enumerate(BUGS, 6000)}


def plant(source, name):
    """At the top of the function, which stays out of line so that a report can name it."""
    site = BUGS[name].site
    file = source / site.file
    bug = f"if ({site.port} == {PORTS[name]}) {{ {OPAQUE} {BUGS[name].code} }}"
    planted, count = re.subn(
        rf"^(\[\[gnu::noinline\]\] )?(\S.*\b{site.function}\([^;{{]*\)\n{{\n)",
        rf"[[gnu::noinline]] \2{bug}\n", file.read_text(), flags=re.MULTILINE)
    assert count == 1, f"{site.file} must define {site.function} once"
    file.write_text('#include "kernel/address.hpp"\n' + planted)


@pytest.fixture(scope="module")
def planted_modules(tmp_path_factory):
    source = tmp_path_factory.mktemp("planted")
    for folder in ("include", "mad", "cma", "hw", "kunit", "tools/build"):
        shutil.copytree(SOURCE / folder, source / folder)
    shutil.copy(SOURCE / "Kbuild", source)
    for name in BUGS:
        plant(source, name)
    kernel = kernels.kernel(kernels.CHECKED)
    step("Building the modules with planted bugs", modules.make_command(
        kernel, "modules", f"CMXX_SOURCE={source}", f"CMXX_BUILD={source}/build", "CMXX_KUNIT=",
        *modules.MANAGER_ONLY))
    return [source / "build" / kernel.release / folder / f"{name}.ko"
            for name, folder in modules.MODULES.items()]


@pytest.fixture(scope="module")
def guest(planted_modules):
    bare = Machine(kernels.CHECKED, "linux", devices=(), kernel_arguments=("kasan_multi_shot",))
    with boot(bare) as guest:
        guest.check("modprobe -a ib_core ib_uverbs\n"
                    + "".join(f"insmod {module}\n" for module in planted_modules)
                    + setup_script(replace(bare, stack="ours", devices=("rxe", "siw"))), 300)
        # No checker says anything until a bug strikes.
        ping(guest, guest, guest.address, 7000, listen_on="0.0.0.0")
        yield guest


def kernel_log_of(guest, script):
    job = guest.start(f"dmesg --clear\n{script}\ndmesg --notime")
    while True:
        with suppress(KernelWarning):
            return job.check()


def listen_on(port):
    return f"""rping -s -a 0.0.0.0 -p {port} &
        while kill -0 $! && ! rdma resource show cm_id | grep -q 'LISTEN.*:{port} '; do :; done
        kill $!; wait"""


def bind_with_each_step_failing(port):
    return f"""mountpoint -q /sys/kernel/debug || mount -t debugfs debug /sys/kernel/debug
echo N >/sys/kernel/debug/failslab/ignore-gfp-wait
python3 -IS <<END || :
import ctypes, os, struct
library, id = ctypes.CDLL("librdmacm.so.1"), ctypes.c_void_p()
assert library.rdma_create_id(None, ctypes.byref(id), None, {RDMA_PS_TCP}) == 0
address = struct.pack("=H", {socket.AF_INET:d}) + struct.pack("!H12x", {port})
countdown = os.open("/proc/thread-self/fail-nth", os.O_WRONLY)
for nth in range(1, 10):
    os.write(countdown, b"%d" % nth)
    library.rdma_bind_addr(id, address)
END"""


def assert_reported(name, log):
    bug = BUGS[name]
    assert re.search(bug.report, log, re.DOTALL), log
    frames = [line for line in log.splitlines() if not line.lstrip().startswith("?")]
    frame = rf"{bug.site.function}\S*\+0x\w+/0x\w+ \[{bug.site.module}\b"
    assert any(re.search(frame, line) for line in frames), log
    print(log)


@pytest.mark.parametrize("name", [name for name in BUGS
                                  if name not in ("leak", "unchecked-allocation")])
def test_bug_is_reported_as_it_strikes(guest, name):
    assert_reported(name, kernel_log_of(guest, listen_on(PORTS[name])))


def test_kmemleak_finds_the_leak(guest):
    guest.check(listen_on(PORTS["leak"]))
    assert_reported("leak", "\n".join(leaks.found(guest)))


def test_fault_injection_exposes_the_unchecked_allocation(guest):
    """Last, since it ends in an oops."""
    name = "unchecked-allocation"
    guest.check(listen_on(PORTS[name]))
    assert_reported(name, kernel_log_of(guest, bind_with_each_step_failing(PORTS[name])))
