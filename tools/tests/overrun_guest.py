# SPDX-License-Identifier: GPL-2.0
"""In a guest with one CPU: has a CQ's event written over, and insists that it arrives once."""

import ctypes
import os
import select
import struct
import sys
from pathlib import Path

POINTER = ctypes.c_void_p
MSIX_CONTROL_HIGH = 0x9f  # on hermon-sim's card
MASK_ALL = 0x40
CQ_DOORBELL = 0x20
MORE_THAN_THE_RING = 5000

verbs = ctypes.CDLL("libibverbs.so.1")
mlx4 = ctypes.CDLL("libmlx4.so.1")


def make(function, *arguments):
    function.restype = POINTER
    made = function(*arguments)
    assert made, function.__name__
    return POINTER(made)


class Cq(ctypes.Structure):
    """struct mlx4dv_cq."""
    _fields_ = [("ring", ctypes.c_char * 20), ("number", ctypes.c_uint32),
                ("consumer_record", POINTER), ("arm_record", POINTER), ("sizes", ctypes.c_uint64),
                ("wanted", ctypes.c_uint64), ("uar", POINTER)]

    def __init__(self, context, channel=None):
        super().__init__(wanted=1)
        handle = make(verbs.ibv_create_cq, context, 1, None, channel, 0)
        objects = (POINTER * 8)(None, None, handle, ctypes.addressof(self))
        assert mlx4.mlx4dv_init_obj(objects, ctypes.c_uint64(2)) == 0

    def fire(self, sequence):
        """Arms it with a consumer counter that is one behind, which gives an event at once."""
        doorbell = struct.pack(">II", sequence % 4 << 28 | 2 << 24 | self.number, 0xffffff)
        ctypes.memmove(self.arm_record, doorbell, 4)
        register = ctypes.c_uint64.from_address(self.uar + CQ_DOORBELL)
        register.value = int.from_bytes(doorbell, sys.byteorder)


def toggle_interrupts(device):
    with Path("/sys/class/infiniband", device, "device/config").open("r+b", buffering=0) as config:
        config.seek(MSIX_CONTROL_HIGH)
        control, = config.read(1)
        config.seek(MSIX_CONTROL_HIGH)
        config.write(bytes([control ^ MASK_ALL]))


def main(device):
    first_device = POINTER.from_address(make(verbs.ibv_get_device_list, None).value)
    context = make(verbs.ibv_open_device, first_device)
    channel = make(verbs.ibv_create_comp_channel, context)
    quiet, noisy = Cq(context, channel), Cq(context)
    descriptor = ctypes.c_int.from_address(channel.value + ctypes.sizeof(POINTER)).value

    def overrun(first=lambda: None):
        toggle_interrupts(device)
        first()
        for sequence in range(MORE_THAN_THE_RING):
            noisy.fire(sequence)
        toggle_interrupts(device)

    overrun(first=lambda: quiet.fire(1))
    assert select.select([descriptor], [], [], 20)[0], "the event is lost"
    os.read(descriptor, 8)
    overrun()
    assert not select.select([descriptor], [], [], 2)[0], "one arm got a second spare event"


if __name__ == "__main__":
    main(sys.argv[1])
