# SPDX-License-Identifier: GPL-2.0
"""The rig notices what it is there to notice."""

from pathlib import Path

import pytest

from rig import KernelWarning, RigError, layering


@pytest.mark.devices("rxe")
def test_status_and_output_come_back(guest):
    result = guest.run("echo out; echo err >&2; seq 50000; false; echo unreachable")
    assert result.status == 1
    assert result.output.split() == ["out", "err", *map(str, range(1, 50001))]
    with pytest.raises(RigError, match="still runs"):
        guest.run("sleep 600", timeout=0.2)


@pytest.mark.devices("rxe")
def test_a_kernel_warning_fails(guest):
    with pytest.raises(KernelWarning, match="staged"):
        guest.run("echo '<4>WARNING: staged by a test' >/dev/kmsg")


@pytest.mark.devices("rxe")
def test_a_guest_has_no_way_out(guest):
    assert guest.check("ls /sys/class/net").split() == ["lo", "net0"]
    assert "dummy" in guest.check("ip -details link show net0")


@pytest.mark.parametrize("path, line, allowed", [
    ("cma/id.cpp", '#include "kernel/lock.hpp"', True),
    ("cma/glue.c", "#include <linux/module.h>", True),
    ("mad/proto/state.hpp", "#include <span>", True),
    ("cma/id.cpp", "#include <linux/module.h>", False),
    ("cma/id.cpp", "#if LINUX_VERSION_CODE > 1", False),
    ("cma/id.cpp", '#include "user/file.hpp"', False),
    ("mad/port.cpp", '#include "../cma/user/file.hpp"', False),
    ("mad/proto/state.hpp", "#include <kernel/lock.hpp>", False),
    ("mad/wire/header.hpp", '#include "bindings.hpp"', False),
    ("hw/prm/queues.hpp", '#include "kernel/lock.hpp"', False),
    ("include/base/list.h", "#include <linux/list.h>", False),
])
def test_layering(tmp_path, path, line, allowed):
    for name in ("include/kernel/lock.hpp", "cma/user/file.hpp", path):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(line)
    assert (list(layering.violations(tmp_path, [Path(path)])) == []) == allowed
