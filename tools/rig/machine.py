# SPDX-License-Identifier: GPL-2.0
"""Boots guests. None has a route out: its only link is a dummy, a cable or a modelled fabric."""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from . import gcov, kernels, modules, packages, qemu, slots, subnet
from .guest import Guest, Job
from .host import BUILD, ENVIRONMENT, RIG, RigError
from .initramfs import initramfs
from .model import Model

# Each kind of device has its driver. The kinds in CARDS all run on hermon-sim's card.
CARDS = {"mlx4": "mlx4_ib", "hermon": "hermon"}
DRIVERS = {"rxe": "rdma_rxe", "siw": "siw", **CARDS}
_BOOT_TIMEOUT = 300
_QEMU_CHANNEL = "/dev/vport0p1"


@dataclass(frozen=True)
class Machine:
    """What to boot.

    The first device sits on netdev net0, which has the guest's addresses. A second sits on net1,
    with 198.51.100.<node>. Devices are named rxe0, siw0, mlx4_0 or hermon_0, and so on. With
    none, no module is loaded. A card's netdev is IPoIB on its first port.
    """

    kernel: str = "6.12"
    stack: str = "ours"
    devices: tuple[str, ...] = ("rxe",)
    cpus: int = 2
    memory_mib: int = 2048
    counted: bool = False  # one CPU whose clock ticks a nanosecond for each instruction
    parallel: bool = False  # a host thread for each CPU; QEMU 7.2 then now and then dies in int3
    q35: bool = False  # the default board's ACPI code can take the checked kernel minutes
    poisoned: bool = False  # slab red zones and poison
    uml_in_qemu: bool = False  # for hosts where UML cannot start
    terminal: bool = False  # /dev/hvc0 is the host's terminal
    capture: Path | None = None  # a pcap file of the cable's traffic, or else the fabric's
    kernel_arguments: tuple[str, ...] = ()  # under QEMU
    qemu_arguments: tuple[str, ...] = ()
    model_options: tuple[str, ...] = ()  # for hermon-sim
    opensm: str | None = ""  # its arguments, in guest 1; None runs none and awaits no active port

    @property
    def cards(self) -> int:
        return sum(kind in CARDS for kind in self.devices)

    def device_name(self, index: int = 0) -> str:
        kind = self.devices[index]
        return f"{kind}{'_' * (kind in CARDS)}{self.devices[:index].count(kind)}"

    def prepare(self) -> tuple[kernels.Kernel, Path, Path]:
        """Fetches and builds what is missing. Returns the kernel, initramfs and module tree."""
        packages.install(*packages.BUILD_TOOLS, *packages.GUEST_TOOLS)
        if self.cards:
            if self.kernel == kernels.UML:
                raise RigError("User-Mode Linux has no PCI bus for a card")
            if len(CARDS.keys() & set(self.devices)) > 1:
                raise RigError("the first driver would take every card: use one kind in a guest")
            modules.build_tools()
            packages.subnet_tools()
            qemu.for_cards()
        kernel = kernels.kernel(self.kernel)
        tree = modules.tree(kernel, self.stack, with_driver="hermon" in self.devices)
        return kernel, initramfs(kernel), tree


@contextmanager
def boot(machine: Machine, companions: int = 0) -> Iterator[Guest]:
    """One guest, 192.0.2.1 and 2001:db8::1, with its modules loaded and its devices up.

    `companions` leaves room for emulators that the caller starts itself.
    """
    with _booted([machine], [None], companions) as (guest,):
        yield guest


@contextmanager
def boot_pair(first: Machine, second: Machine) -> Iterator[tuple[Guest, Guest]]:
    """Two guests, 192.0.2.1 and 192.0.2.2, whose net0 are on one cable or one fabric."""
    left, right = socket.socketpair()
    on_fabric = bool(first.devices) and first.devices[0] in CARDS
    cables = [None if on_fabric else end for end in (left, right)]
    with left, right, _booted([first, second], cables) as guests:
        yield guests[0], guests[1]


@contextmanager
def _booted(machines: Sequence[Machine], cables: Sequence[socket.socket | None],
            companions: int = 0) -> Iterator[list[Guest]]:
    for machine in machines:
        machine.prepare()
    with slots.reserved(len(machines) + companions), ExitStack() as running:
        fabric = Path(running.enter_context(tempfile.TemporaryDirectory(prefix="fabric-")))
        nodes = list(enumerate(zip(machines, cables), 1))
        guests = [running.enter_context(_started(machine, node, cable, fabric))
                  for node, (machine, cable) in nodes]
        setups: list[Job] = []
        for guest, (node, (machine, cable)) in zip(guests, nodes):
            guest.booting.wait(_BOOT_TIMEOUT)
            setups.append(guest.start(setup_script(machine, node, cabled=cable is not None)))
        for setup in setups:
            setup.check(_BOOT_TIMEOUT)
        yield guests
        for guest, machine in zip(guests, machines):
            if machine.kernel == kernels.COVERAGE:
                gcov.save_counts(guest)


def networks(node: int = 1) -> list[tuple[str, str]]:
    """The IPv4 and IPv6 address of each device."""
    return [(f"192.0.2.{node}", f"2001:db8::{node}"), (f"198.51.100.{node}", f"2001:db8:1::{node}")]


def setup_script(machine: Machine, node: int = 1, cabled: bool = False) -> str:
    lines = ["ip link set lo up"]
    if machine.devices:
        # rxe and siw ask the crypto layer for these by name.
        drivers = " ".join(DRIVERS[device] for device in machine.devices)
        lines += ["modprobe -qa crc32_generic crc32c_generic || true",
                  f"modprobe -a rdma_ucm {drivers}", "modprobe dummy numdummies=0"]
        if machine.stack == "ours":
            lines += [f"grep -q O /sys/module/{name}/taint" for name in modules.REPLACED]
    if "hermon" in machine.devices:
        lines += ["test ! -e /sys/module/mlx4_core"]
    if machine.cards:
        # Two cards share a broadcast group, and each must answer for its own address alone.
        lines += [subnet.add_tools(), "modprobe -a ib_umad ib_ipoib",
                  "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore"]
        if node == 1 and machine.opensm is not None:
            # An idle counted guest would leap from one periodic sweep to the next.
            lines += [subnet.start_opensm("--sweep 0 " * machine.counted + machine.opensm)]
    for n, (kind, (address, address6)) in enumerate(zip(machine.devices, networks(node))):
        device = machine.device_name(n)
        managed = kind in CARDS and machine.opensm is not None
        if kind in CARDS:
            lines += [subnet.name_netdev(device, f"net{n}"), *[subnet.await_port(device)] * managed]
        elif cabled and n == 0:
            lines += ["modprobe virtio_net", "ip link set eth0 name net0"]
        else:
            lines += [f"ip link add net{n} type dummy"]
        lines += [f"ip link set net{n} multicast on up",
                  f"ip address add {address}/24 dev net{n}",
                  f"ip address add {address6}/64 dev net{n} nodad"]
        if kind not in CARDS:
            lines += [f"rdma link add {device} type {kind} netdev net{n}"]
        elif managed:
            lines += [subnet.await_carrier(f"net{n}")]
    return "\n".join(lines)


@contextmanager
def _started(machine: Machine, node: int, cable: socket.socket | None,
             fabric: Path) -> Iterator[Guest]:
    (BUILD / "guests").mkdir(parents=True, exist_ok=True)
    directory = Path(tempfile.mkdtemp(prefix=f"{machine.stack}-", dir=BUILD / "guests"))
    channel, far_end = socket.socketpair()
    guest = Guest(channel, directory, node, Model(fabric, node, directory / "model.log"))
    guest.share.mkdir()
    with far_end, guest.console.open("a") as console:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig", "TERM", *_command(machine, guest, node, far_end, cable)],
            env=ENVIRONMENT, stderr=console, start_new_session=not machine.terminal,
            stdin=None if machine.terminal else subprocess.DEVNULL,
            stdout=None if machine.terminal else console,
            pass_fds=[end.fileno() for end in (far_end, cable) if end])
    try:
        yield guest
        guest.raise_on_warning()
    finally:
        _end(process)
        channel.close()
    if not guest.keep_files:
        shutil.rmtree(directory)


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()  # lets QEMU restore the terminal
    with suppress(subprocess.TimeoutExpired):
        process.wait(5)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)  # UML is many processes
    process.kill()
    process.wait()


def _command(machine: Machine, guest: Guest, node: int, channel: socket.socket,
             cable: socket.socket | None) -> list[str]:
    def start_with(name: str, script: str) -> str:
        (guest.share / name).write_text(script)
        return f"cmxx_start={name}"

    agent = f"exec /usr/bin/python3 -IS {RIG}/inside/agent.py"
    if machine.kernel != kernels.UML:
        start = start_with(".agent", f"{agent} {_QEMU_CHANNEL}")
        return _qemu(machine, guest, node, start, channel, cable)
    start = start_with(".agent", f"{agent} /dev/tty1")
    if not machine.uml_in_qemu:
        return _uml(machine, guest.share, start, channel.fileno())
    inner = shlex.join(_uml(machine, Path("/run/share"), start, 3))
    outer = Machine(stack="linux", cpus=1, memory_mib=2 * machine.memory_mib)
    return _qemu(outer, guest, node, start_with(".uml", f"{inner} 3<>{_QEMU_CHANNEL}"), channel)


def _common_arguments(tree: Path, start: str) -> list[str]:
    return [f"cmxx_modules={tree}", start, "loglevel=5", "log_buf_len=4M", "panic=-1"]


def _uml(machine: Machine, share: Path, start: str, channel: int) -> list[str]:
    kernel, first_files, tree = machine.prepare()
    return [str(kernel.image), f"mem={machine.memory_mib}M", f"initrd={first_files}",
            f"uml_dir={share.parent}", "con=null", "con0=null,fd:1", "console=tty",
            f"con1=fd:{channel}", "cmxx_files=hostfs", f"cmxx_share={share}",
            "kunit.enable=1", "kasan_multi_shot", *_common_arguments(tree, start)]


def _qemu(machine: Machine, guest: Guest, node: int, start: str, channel: socket.socket,
          cable: socket.socket | None = None) -> list[str]:
    kernel, first_files, tree = machine.prepare()
    arguments = ["console=ttyS0", "cmxx_files=9p", *["slub_debug=FZP"] * machine.poisoned,
                 *kernel.arguments, *machine.kernel_arguments, *_common_arguments(tree, start)]
    command = [
        qemu.for_cards() if machine.cards else qemu.PROGRAM,
        "-nodefaults", "-display", "none", "-no-reboot",
        "-cpu", "max" if machine.counted else qemu.STEADY_CPU,
        "-accel", f"tcg,thread={'multi' if machine.parallel else 'single'}",
        "-smp", "1" if machine.counted else str(machine.cpus), "-m", str(machine.memory_mib),
        "-kernel", str(kernel.image), "-initrd", str(first_files), "-append", " ".join(arguments),
        "-chardev", f"file,id=console,path={guest.console},append=on", "-serial", "chardev:console",
        # The agent's port is named for the first virtio device, so this takes the first free slot.
        "-device", f"virtio-serial-pci,addr={1 if machine.q35 else 2},max_ports=2",
        "-chardev", f"socket,id=agent,fd={channel.fileno()}",
        "-device", "virtserialport,chardev=agent,nr=1",
        "-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap",
        "-virtfs", f"local,path={guest.share},mount_tag=share,security_model=none"]
    if machine.q35:
        command += ["-machine", "q35"]
    if machine.counted:
        command += ["-icount", "shift=0,sleep=off"]
    if machine.terminal:
        command += ["-chardev", "stdio,id=terminal,signal=off",
                    "-device", "virtconsole,chardev=terminal,nr=0"]
    if cable:
        command += ["-netdev", f"socket,id=cable,fd={cable.fileno()}",
                    "-device", f"virtio-net-pci,netdev=cable,romfile=,mac=02:00:00:00:00:{node:02}"]
    if machine.capture and cable:
        command += ["-object", f"filter-dump,id=capture,netdev=cable,file={machine.capture}"]
    command += machine.qemu_arguments
    if not machine.cards:
        return command
    capture = ["--pcap", str(machine.capture)] if machine.capture and not cable else []
    return guest.model.command(["--cards", str(machine.cards), *capture, *machine.model_options],
                               command)
