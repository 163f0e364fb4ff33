# SPDX-License-Identifier: GPL-2.0
"""Debian's prebuilt kernel consumers connect and move data that is checked at both ends."""

import pytest

from programs import (address_of, await_no_ids, both_families, cm_ids, gid_of, on_any_device,
                      on_cards, over_ib_cm, remove_device)
from rig import nvme
from rig.configfs import configure

pytestmark = [pytest.mark.usefixtures("debian_kernel"), on_any_device]
rxe_only = pytest.mark.devices("rxe")

LIO, IQN = "/sys/kernel/config/target", "iqn.2014-08.org.example:cmxx"
LIO_DISK = f"{LIO}/core/fileio_0/disk"


def bracketed(guest, family):
    return f"[{guest.address6}]" if family == "ipv6" else guest.address


def assert_carries_data(guest, remote, backing, between=":"):
    """Writes through the transport, and reads back both through it and behind it."""
    sums = guest.check(f"""head -c 2M /dev/urandom >pattern
        dd if=pattern of={remote} bs=256K oflag=direct conv=notrunc status=none
        {between} >/dev/null
        md5sum <pattern
        dd if={remote} bs=256K count=8 iflag=direct status=none | md5sum
        head -c 2M {backing} | md5sum""").splitlines()
    assert sums == [sums[0]] * 3


def connected(guest, owner):
    return cm_ids(guest, state="CONNECT", comm=owner)


@pytest.mark.older_kernel
@both_families
def test_nvme(guest, services, family, port):
    export = nvme.Export(guest, address_of(guest, family), port)
    export.open()
    assert nvme.NAME in export.discover(guest)
    disk = export.connect(guest)
    assert_carries_data(guest, disk, nvme.BACKING_FILE,
                        between=f"nvme reset {disk.removesuffix('n1')}")
    assert len(connected(guest, "nvme_rdma")) == 3  # the admin queue, and one for each CPU
    export.close(guest)
    guest.eventually("! rdma resource show cm_id | grep nvme")


@pytest.mark.older_kernel
@pytest.mark.disruptive
def test_device_removal_under_nvme(guest, services, device, port):
    export = nvme.Export(guest, guest.address, port)
    export.open()
    export.connect(guest)
    remove_device(guest, device)
    assert guest.check("ls /sys/class/infiniband") == ""
    await_no_ids(guest)


@pytest.fixture
def nfs_server(guest, services):
    guest.check("""modprobe -a nfsd nfsv4 rpcrdma
        mkdir -p exported mounted /var/lib/nfs
        mount -t tmpfs exported exported; mount -t tmpfs state /var/lib/nfs
        mkdir /var/lib/nfs/v4recovery; touch /var/lib/nfs/etab exported/file
        mount -t nfsd nfsd /proc/fs/nfsd
        exportfs -i -o rw,fsid=root,insecure,no_root_squash '*:/run/exported'""")
    mountd = guest.start("exec rpc.mountd --foreground --no-nfs-version 3")
    guest.check("rpc.nfsd --no-nfs-version 3 --grace-time 10 --lease-time 10 --rdma=20049 2")
    yield
    guest.check("rpc.nfsd 0")
    mountd.stop()


def test_nfs(guest, nfs_server):
    for family, protocol in (("ipv4", "rdma"), ("ipv6", "rdma6")):
        guest.check(f"mount.nfs {bracketed(guest, family)}:/ mounted"
                    f" -o vers=4.2,proto={protocol},port=20049")
        assert_carries_data(guest, "mounted/file", "exported/file")
        assert connected(guest, "rpcrdma")
        guest.check("umount mounted")


@pytest.fixture
def scsi_disk(guest):
    guest.check("modprobe -a target_core_file sd_mod")
    if guest.run(f"test -d {LIO_DISK}").status:
        configure(guest, LIO_DISK, control="fd_dev_name=/run/scsi.img,fd_dev_size=16777216",
                  enable=1)


def export_scsi_disk(guest, group):
    guest.check(f"mkdir -p {group}/lun/lun_0; ln -s {LIO_DISK} {group}/lun/lun_0/disk")


def assert_scsi_works(guest, owner, log_out):
    assert_carries_data(guest, guest.eventually("ls /dev/sd? 2>/dev/null").strip(), "scsi.img")
    assert connected(guest, owner)
    guest.check(log_out)
    guest.eventually("! ls /dev/sd? 2>/dev/null")


@over_ib_cm
@both_families
def test_iser(guest, services, scsi_disk, family, port):
    name = f"{IQN}-{family}"
    group, portal = f"{LIO}/iscsi/{name}/tpgt_1", f"{bracketed(guest, family)}:{port}"
    guest.check(f"""modprobe -a ib_isert ib_iser; mkdir -p /etc/iscsi /run/lock/iscsi
        echo InitiatorName={IQN}-initiator >/etc/iscsi/initiatorname.iscsi""")
    export_scsi_disk(guest, group)
    configure(guest, f"{group}/attrib", authentication=0, demo_mode_write_protect=0,
              generate_node_acls=1, cache_dynamic_acls=1)
    configure(guest, f"{group}/np/{portal}", iser=1)
    configure(guest, group, enable=1)
    guest.start("exec iscsid --foreground")
    guest.eventually("grep ISCSIADM /proc/net/unix")
    node = f"iscsiadm --mode node --targetname {name} --portal '{portal}' --interface iser"
    guest.check(f"{node} --op new; {node} --login")
    assert_scsi_works(guest, "ib_iser", f"{node} --logout")


def log_in_with_srp(guest, device, initiator, where):
    """`initiator` is the name that the target will know it by."""
    group = f"{LIO}/srpt/{gid_of(guest, device).split(':', 4)[4]}/tpgt_1"
    if guest.run(f"test -d {group}").status:
        export_scsi_disk(guest, group)
        configure(guest, group, enable=1)
    mapped = f"{group}/acls/{initiator}/lun_0"
    guest.check(f"mkdir -p {mapped}; ln -s {group}/lun/lun_0 {mapped}/disk")
    guid = guest.check(f"tr -d : </sys/class/infiniband/{device}/node_guid").strip()
    configure(guest, f"/sys/class/infiniband_srp/srp-{device}-1",
              add_target=f"id_ext={guid},ioc_guid={guid},{where.format(guid=guid)}")


SRP_LOG_OUT = "echo 1 | tee /sys/class/srp_remote_ports/*/delete"


@over_ib_cm
def test_srp(guest, scsi_disk, device, port):
    guest.check("modprobe -a ib_srpt ib_srp")
    configure(guest, f"{LIO}/srpt")
    configure(guest, f"{LIO}/srpt/discovery_auth", rdma_cm_port=port)
    log_in_with_srp(guest, device, guest.address, f"dest={guest.address}:{port}")
    assert_scsi_works(guest, "ib_srp", SRP_LOG_OUT)


@on_cards
@pytest.mark.slow
def test_srp_straight_over_ib_cm(guest, scsi_disk, device):
    guest.check("modprobe -a ib_srpt ib_srp")
    configure(guest, f"{LIO}/srpt")
    gid = gid_of(guest, device)
    log_in_with_srp(guest, device, gid.split(":", 4)[4],
                    f"dgid={gid.replace(':', '')},pkey=ffff,service_id={{guid}}")
    assert_carries_data(guest, guest.eventually("ls /dev/sd? 2>/dev/null").strip(), "scsi.img")
    assert not connected(guest, "ib_srp")
    guest.check(SRP_LOG_OUT)
    guest.eventually("! ls /dev/sd? 2>/dev/null")


RDS_ECHO = """
import random, socket
SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB = 276, 8, 0
ends = []
for host in ("192.0.2.1", "192.0.2.77"):
    ends.append(socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET))
    ends[-1].setsockopt(SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB)
    ends[-1].bind((host, 5000))
intact = 0
for power in range(14):
    for sender, receiver in (ends, reversed(ends)):
        message = random.randbytes(1 << power)
        sender.sendto(message, receiver.getsockname())
        intact += receiver.recv(1 << 14) == message
print(intact)
"""


@over_ib_cm
def test_rds(guest):
    (guest.share / "echo.py").write_text(RDS_ECHO)
    guest.check("modprobe rds_rdma; ip address add 192.0.2.77/24 dev net0")
    assert guest.check("python3 share/echo.py") == "28\n"
    assert connected(guest, "rds_rdma")


@rxe_only
@pytest.mark.older_kernel
@pytest.mark.parametrize("consumer, provider", [("ib_ipoib", "ib_cm"), ("9pnet_rdma", "rdma_cm"),
                                                ("iw_cxgb4", "rdma_cm")])
def test_consumer_without_a_device_here_links(guest, consumer, provider):
    guest.check(f"modprobe {consumer}")
    assert consumer in guest.check(f"ls /sys/module/{provider}/holders").split()
    guest.check(f"rmmod {consumer}")
