# SPDX-License-Identifier: GPL-2.0
"""What cmxx's transfers refuse before they touch an RDMA device, and their help."""

import re
import shlex
import subprocess

import pytest

from rig import bench_rows, bench_transfer
from rig.bench_table import Results
from rig.guest import Result
from rig.host import BUILD
from transfers import complaint

FILES = "--local-descriptor-path a --remote-descriptor-path b"

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def cmxx(tmp_path):
    def run(arguments, **environment):
        done = subprocess.run([BUILD / "bin/cmxx", *shlex.split(arguments)], cwd=tmp_path,
                              env=environment, text=True, timeout=30, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        return Result(done.returncode, done.stdout)
    return run


@pytest.mark.parametrize("job", ["send", "receive", "write", "read", "respond"])
def test_help_has_examples(cmxx, job):
    assert f"cmxx {job}" in cmxx("--help").output.partition("Examples")[2]
    assert f"cmxx {job}" in cmxx(f"{job} --help").output.partition("Examples")[2]


@pytest.mark.parametrize("arguments, cause", [
    ("send", "give --send-string or --file"),
    ("write -w a --file b", "not both"),
    ("send --write-string a", "is for 'cmxx write'"),
    ("read --read-string a", "is for 'cmxx respond'"),
    ("receive --file a", "this one takes --output"),
    ("respond --file a --output b", "--output is for the side that gets the data"),
    ("read --immediate 1", "--immediate is for"),
    ("send -s a --immediate 0x100000000", "from 0 to 4294967295"),
    ("RECEIVE --Transport-Type dc", "only on mlx5 cards"),
    ("receive --transport-type UD", "is not RC or DC"),
    ("receive --server-addr-type ipx", "is not ipv4, ipv6 or gid"),
    ("receive --num-connections 17", "from 1 to 16"),
    ("receive --listen-port 65536", "from 1 to 65535"),
    ("receive --gpu 0", "is not a PCI address"),
    ("receive --gpu 3b:20.0", "is not a PCI address"),
    ("receive --output ''", "is empty"),
    ("receive --local-descriptor-path a", "needs both"),
    (f"read {FILES}", "need --remote-resource-descriptor-path"),
    (f"receive {FILES} --use-rdma-cm", "replace the connection manager"),
    (f"read {FILES} --remote-resource-descriptor-path b", "a path of its own"),
    (f"receive {FILES} --output a", "the same path as the data"),
    ("receive --local-descriptor-path - --remote-descriptor-path b", "a descriptor needs a file"),
    ("receive --output= --use-rdma-cm", "--output= has no value"),
])
def test_wrong_options(cmxx, arguments, cause):
    assert cause in complaint(cmxx(arguments), status=2)


@pytest.mark.parametrize("arguments, cause", [
    ("send --file missing", "cannot open 'missing': No such file"),
    ("send --file .", "it is a directory"),
    ("receive --output .", "Is a directory"),
    ("receive --output missing/copy", "cannot write 'missing/copy': No such file"),
])
def test_wrong_files(cmxx, arguments, cause):
    assert cause in complaint(cmxx(arguments))


def test_no_gpu(cmxx, tmp_path):
    assert "cmxx: no GPU" in complaint(cmxx("receive --gpu ffff:ff:1f.7"))
    (tmp_path / "libcuda.so.1").touch()
    assert "no GPU: NVIDIA's driver cannot be loaded" in complaint(
        cmxx("receive --gpu 3b:00.0", LD_LIBRARY_PATH=str(tmp_path)))


@pytest.mark.parametrize("rcopy, raw, verdict", [
    (200, 50, "met"), (199, 89, "MISSED"), (100, 90, "met"), (100, None, "met"),
    (99, None, "MISSED")])
def test_the_benchmarks_verdict(rcopy, raw, verdict):
    results = Results(bench_rows.select(["send-rxe"], "6.12"),
                      {("send-rxe", "ours"): bench_transfer.judge(100, rcopy, raw)})
    assert results.table().splitlines()[1].endswith(verdict)


@pytest.mark.parametrize("behaviour, address, cause", [
    ("no-device", "3b:00.0", "no GPU: NVIDIA's driver does not start"),
    ("", "1:3b:00.0", "no GPU at 0001:3b:00.0; this host has 0000:3B:00.0"),
    ("no-memory", "3b:00.0", "cannot allocate GPU memory")])
def test_an_unusable_gpu(cmxx, behaviour, address, cause):
    result = cmxx(f"receive --gpu {address}", CUDA_DOUBLE=behaviour,
                  LD_LIBRARY_PATH=str(BUILD / "cuda-double"))
    assert result.status == 1 and cause in result.output
    assert not re.search("leaked [^0]", result.output)
