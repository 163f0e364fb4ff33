# SPDX-License-Identifier: GPL-2.0
"""iPXE has its own Hermon driver and its own connection manager, so it is a second opinion."""

import subprocess

import pytest

from rig import Model, boot, packages, qemu

pytestmark = [pytest.mark.devices("mlx4"), pytest.mark.slow]

LIO = "/sys/kernel/config/target"
TARGET_GUID, TARGET_GID = "0002c90300010100", "fe800000000000000002c90300010101"
INITIATOR = "0000000000000001", "0002c90300020101"
SRP_DISK = ":".join(["ib_srp", "", *INITIATOR, TARGET_GID, "", TARGET_GUID, "0", TARGET_GUID,
                     TARGET_GUID])

# mov al, 21; out 0xf4, al. Writing there makes QEMU exit with twice the value, plus one.
BOOT_SECTOR, BOOT_SECTOR_STATUS = bytes.fromhex("b015 e6f4").ljust(510, b"\0") + b"\x55\xaa", 43


def export_boot_disk(guest):
    (guest.share / "sector").write_bytes(BOOT_SECTOR)
    disk, group = f"{LIO}/core/fileio_0/disk", f"{LIO}/srpt/0x{TARGET_GID}/tpgt_1"
    mapped = f"{group}/acls/0x{''.join(INITIATOR)}/lun_0"
    guest.check(f"""modprobe -a target_core_file ib_srpt
        cp /run/share/sector disk.img; truncate -s 16M disk.img
        mkdir -p {disk} {group}/lun/lun_0 {mapped}
        echo fd_dev_name=/run/disk.img,fd_dev_size=16777216 >{disk}/control; echo 1 >{disk}/enable
        ln -s {disk} {group}/lun/lun_0/disk; ln -s {group}/lun/lun_0 {mapped}/disk
        echo 1 >{group}/enable""")


def run_ipxe(model, directory, commands):
    """Runs commands until one fails. QEMU ends where it would reboot."""
    (directory / "script").write_text(f"#!ipxe\n{' && '.join(commands)} ||\nreboot\n")
    return subprocess.run(model.command(["--pcap", str(directory / "packets.pcap")], [
        qemu.for_cards(), "-nodefaults", "-nographic", "-serial", "stdio", "-no-reboot",
        "-m", "512", "-device", "isa-debug-exit,iobase=0xf4", "-kernel", str(packages.ipxe()),
        "-initrd", str(directory / "script")]),
        stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=300)


def test_it_fetches_a_script_over_ipoib_and_boots_from_an_srp_target(machine, tmp_path):
    with boot(machine, companions=1) as linux:
        export_boot_disk(linux)
        (linux.share / "greeting").write_text("#!ipxe\necho served over IPoIB\n")
        linux.start(f"exec busybox httpd -f -p {linux.address}:80 -h /run/share")
        model = Model(linux.model.fabric, 2, tmp_path / "model.log")
        # The download waits for the link, which `sanboot` would not.
        done = run_ipxe(model, tmp_path, [
            "ifopen net0", "set net0/ip 192.0.2.2", f"chain http://{linux.address}/greeting",
            "ifstat net0", f"sanboot {SRP_DISK}"])
        print(done.stdout, done.stderr, linux.check("dmesg | tail"))
        assert "served over IPoIB" in done.stdout
        assert "Link:up" in done.stdout
        assert done.returncode == BOOT_SECTOR_STATUS
        received = "/sys/class/infiniband/mlx4_0/ports/1/cm_rx_msgs"
        assert all(map(int, linux.check(f"cat {received}/req {received}/rtu").split()))
        assert model.log() == linux.model.log() == ""
