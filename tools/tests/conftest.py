# SPDX-License-Identifier: GPL-2.0
"""Hands each test a guest. A file's tests share a boot until one fails or is disruptive."""

import itertools
import warnings
from contextlib import ExitStack
from dataclasses import replace

import pytest
from _pytest.runner import runtestprotocol

from rig import KernelWarning, Machine, boot, boot_pair, kernels, modules, packages
from transfers import Sides

pytest.register_assert_rewrite("programs", "inspection")

FAILED, ON_SIW, KERNEL_WARNED = (pytest.StashKey[bool]() for _ in range(3))
PORTS = itertools.count(7000)


def pytest_addoption(parser):
    parser.addoption("--stack", choices=modules.STACKS, default="ours",
                     help="linux checks the tests themselves")
    parser.addoption("--delay-completions", metavar="TIME", help="on every card, such as 1ms")
    parser.addoption("--kernel", choices=kernels.NAMES, help="run every test on this kernel alone")


def pytest_generate_tests(metafunc):
    if "machine" not in metafunc.fixturenames:
        return
    marker = metafunc.definition.get_closest_marker
    devices = marker("devices").args if marker("devices") else ("rxe", "siw")
    slow_devices = marker("devices").kwargs.get("slow", ()) if marker("devices") else ()
    chosen = metafunc.config.getoption("kernel")
    names = [chosen] if chosen else ["6.12", "6.1"] if marker("older_kernel") else ["6.12"]
    base = Machine(stack=metafunc.config.getoption("stack"), poisoned=True)

    def is_slow(name, device):
        """Of iWARP on the older kernel, `make test` has time only for the programs."""
        return device in slow_devices or (not chosen and (name, device) == ("6.1", "siw")
                                          and metafunc.module.__name__ != "test_programs")

    metafunc.parametrize("machine", [
        pytest.param(replace(base, kernel=name, devices=(device,)), id=f"{name}-{device}",
                     marks=[pytest.mark.xdist_group(f"{name}-{device}-{metafunc.module.__name__}"),
                            *[pytest.mark.slow] * is_slow(name, device)])
        for name in names for device in (*devices, *slow_devices)])


def pytest_collection_modifyitems(items):
    def boot_order(item):
        group = item.get_closest_marker("xdist_group")
        return (group.args[0] if group else "", bool(item.get_closest_marker("disruptive")))

    items.sort(key=boot_order)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    if (yield).get_result().failed:
        item.stash[FAILED] = True
    if call.excinfo and call.excinfo.errisinstance(KernelWarning):
        item.stash[KERNEL_WARNED] = True


def pytest_runtest_protocol(item, nextitem):
    """siw loses data that comes just as a connection opens, so its tests get a second try."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    if FAILED in item.stash and ON_SIW in item.stash and KERNEL_WARNED not in item.stash:
        warnings.warn("second try on siw after: " + "".join(r.longreprtext for r in reports))
        del item.stash[FAILED]
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


class Pool:
    """The guests of the latest test. Holding no others keeps workers from blocking each other."""

    def __init__(self):
        self.machines, self.guests, self.running = (), (), ExitStack()

    def get(self, *machines):
        if any(machine.cards and machine.kernel == kernels.UML for machine in machines):
            pytest.skip("needs a card, and User-Mode Linux has no PCI bus")
        if machines != self.machines:
            self.release()
            if len(machines) == 2:
                self.guests = self.running.enter_context(boot_pair(*machines))
            else:
                self.guests = (self.running.enter_context(boot(*machines)),)
            self.machines = machines
        return self.guests

    def tidy(self):
        """Whatever a test left running must end, and end quietly."""
        try:
            for guest, machine in zip(self.guests, self.machines):
                if machine.cards:
                    guest.model.heal()
                guest.stop_jobs()
                guest.raise_on_warning()
        except BaseException:
            self.release(keep_files=True)
            raise

    def release(self, keep_files=False):
        for guest in self.guests:
            guest.keep_files = keep_files
        self.machines, self.guests = (), ()
        self.running.close()


@pytest.fixture(scope="module")
def pool():
    pool = Pool()
    yield pool
    pool.release()


@pytest.fixture
def guests(request, pool):
    """Call it with one machine or two."""
    def get(*machines):
        # The kernels with checkers run the races and faults, where a rare failure is the point.
        if any("siw" in each.devices and each.kernel in kernels.DEBIAN for each in machines):
            request.node.stash[ON_SIW] = True
        booted = pool.get(*machines)
        for guest, machine in zip(booted, machines):
            if machine.cards and (delay := request.config.getoption("delay_completions")):
                guest.model.apply(f"--delay-completions {delay}")
        return booted

    yield get
    if request.node.stash.get(FAILED, False):
        pool.release(keep_files=True)
    pool.tidy()
    if request.node.get_closest_marker("disruptive"):
        pool.release()


@pytest.fixture
def guest(guests, machine):
    return guests(machine)[0]


@pytest.fixture(scope="module")
def tools():
    """Builds the programs, before a guest takes its slot."""
    modules.build_tools()


@pytest.fixture
def sides(tools, guest):
    return Sides(guest)


@pytest.fixture
def device(machine):
    return machine.device_name()


@pytest.fixture
def port():
    return next(PORTS)


@pytest.fixture
def debian_kernel(machine):
    if machine.kernel == kernels.UML:
        pytest.skip("needs Debian's modules or QEMU's devices, which User-Mode Linux lacks")


@pytest.fixture
def services(guest):
    """Adds the servers that the host only unpacks. Returns the root that they came from."""
    guest.check(packages.add_services())
    return packages.guest_services()
