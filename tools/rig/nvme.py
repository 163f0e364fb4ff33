# SPDX-License-Identifier: GPL-2.0
"""An NVMe-oF disk over RDMA. Its host needs the servers of `packages.add_services`."""

from dataclasses import dataclass

from .configfs import configure
from .guest import DEFAULT_TIMEOUT, Guest

NAME = "nqn.2014-08.org.example:cmxx"
BACKING_FILE = "nvme.img"
_TARGET = "/sys/kernel/config/nvmet"
_SUBSYSTEM = f"{_TARGET}/subsystems/{NAME}"


@dataclass(frozen=True)
class Export:
    target: Guest
    address: str
    port: int

    def open(self) -> None:
        self.target.check(f"modprobe -a nvmet-rdma loop; truncate -s 16M {BACKING_FILE}")
        if self.target.run(f"test -d {_SUBSYSTEM}").status:
            loop = self.target.check(f"losetup --find --show {BACKING_FILE}").strip()
            configure(self.target, _SUBSYSTEM, attr_allow_any_host=1)
            configure(self.target, f"{_SUBSYSTEM}/namespaces/1", device_path=loop, enable=1)
        configure(self.target, f"{_TARGET}/ports/{self.port}", addr_trtype="rdma",
                  addr_adrfam="ipv6" if ":" in self.address else "ipv4",
                  addr_traddr=self.address, addr_trsvcid=self.port)
        self.target.check(f"ln -s {_SUBSYSTEM} {_TARGET}/ports/{self.port}/subsystems/")

    def discover(self, host: Guest) -> str:
        return self._call(host, "discover")

    def connect(self, host: Guest, options: str = "") -> str:
        """Returns the host's block device."""
        self._call(host, f"connect --nqn {NAME} --queue-size 16 {options}")
        return host.eventually("ls /dev/nvme*n1 2>/dev/null").strip()

    def close(self, host: Guest, timeout: float = DEFAULT_TIMEOUT) -> None:
        host.check(f"nvme disconnect --nqn {NAME}", timeout)
        self.target.check(f"rm {_TARGET}/ports/{self.port}/subsystems/{NAME}", timeout)

    def _call(self, host: Guest, command: str) -> str:
        return host.check(f"""modprobe nvme-rdma
            nvme {command} --transport rdma --traddr {self.address} --trsvcid {self.port} \\
                --hostnqn {NAME}-host --hostid 00000000-0000-4000-8000-000000000001""")
