# SPDX-License-Identifier: GPL-2.0
"""cmxx's transfers in a guest: what arrives, and how each failure ends. Nothing here is timed."""

import signal
from dataclasses import replace

import pytest

from programs import gid_of, on_any_device, on_cards, over_ib_cm, remove_device
from rig.host import BUILD
from transfers import (OPERATIONS, SAMPLE, SAMPLE_SIZE, TIMEOUT, Sides, cause, checksum_in,
                       complaint, copy_file)

pytestmark = pytest.mark.usefixtures("tools")
slow = pytest.mark.slow
on_rxe = pytest.mark.devices("rxe")
each_operation = pytest.mark.parametrize("operation", OPERATIONS)
DOUBLE = f"LD_LIBRARY_PATH={BUILD}/cuda-double"


@pytest.fixture(params=["manager", pytest.param("descriptors", marks=slow)])
def each_way(request, device):
    if request.param == "descriptors" and device.startswith("siw"):
        pytest.skip("iWARP connects only through the connection manager")
    return request.param


@on_any_device
@each_operation
def test_a_file(sides, operation):
    assert f" {SAMPLE_SIZE} bytes" in copy_file(sides, operation, "manager", "--num-connections 3")


@over_ib_cm
@each_operation
def test_a_file_by_descriptors(sides, operation):
    copy_file(sides, operation, "descriptors", "--num-connections 2")


@slow
@on_any_device
@each_operation
@pytest.mark.parametrize("connections", [1, 16])
def test_the_fewest_and_the_most_connections(sides, operation, connections):
    copy_file(sides, operation, "manager", f"--num-connections {connections}")


@on_any_device
@pytest.mark.parametrize("operation", ["send", pytest.param("write", marks=slow), "read"])
def test_an_empty_file(sides, operation):
    sides.shell(": >/run/empty")
    got = copy_file(sides, operation, "manager", file="/run/empty")
    assert checksum_in(got) == "2d06800538d394c2"  # XXH3 of nothing


@on_rxe
@each_operation
def test_a_string_is_printed_alone(sides, operation):
    source, sink = OPERATIONS[operation]
    sides.transfer(f"{source} --{operation}-string 'hello, wörld' >gave", f"{sink} >got")
    assert sides.shell("cat gave got") == "hello, wörld\n"


@over_ib_cm
@pytest.mark.parametrize("source, sink", [
    ("send --send-string hi", "receive"), ("write --file /dev/null", "respond"),
    pytest.param(f"write --file {SAMPLE}", "respond --output /dev/null", marks=slow)])
def test_an_immediate_value(sides, source, sink):
    _, got = sides.transfer(f"{source} --immediate 0xFEDC0001", sink)
    assert "immediate value 4275830785 (0xfedc0001)" in got


@pytest.mark.devices("siw")
def test_what_iwarp_lacks(sides):
    assert "iWARP has no immediate data" in cause(sides.connect("send -s hi --immediate 1"))
    assert "only through the connection manager" in cause(sides.start(
        "receive --local-descriptor-path a --remote-descriptor-path b"))


@slow
@on_any_device
@pytest.mark.parametrize("server, options", [
    ("$ADDRESS6", ""), ("[$ADDRESS6]", "--server-addr-type IPv6 --use-rdma-cm"),
    ("::ffff:$ADDRESS", "--server-addr-type GID"), ("peer.test", "--transport-type rc"),
    ("$ADDRESS", "--device {device}")])
def test_ways_to_name_the_server(sides, device, server, options):
    options = options.format(device=device)
    sides.shell("grep -q peer.test /etc/hosts || echo $ADDRESS peer.test >>/etc/hosts")
    sink = sides.listen(f"receive {options.replace('--server-addr-type GID', '')}")
    sides.connect(f"send --send-string hello {options}", to=server).check(TIMEOUT)
    assert "hello\n" in sink.check(TIMEOUT)


@slow
@on_cards
@pytest.mark.parametrize("options", ["", "--server-addr-type gid", "--gid-index 0"])
def test_an_infiniband_gid(guest, sides, device, options):
    sink = sides.listen(f"receive {options}")
    sides.connect(f"send -s hello {options}", to=gid_of(guest, device)).check(TIMEOUT)
    assert "hello\n" in sink.check(TIMEOUT)


@slow
@on_rxe
def test_a_gid_index_picks_the_address(sides):
    index = sides.shell("cd /sys/class/infiniband/rxe0/ports/1/gids; grep -ls ^2001 ? || true")
    option = f"--gid-index {index.strip()}"
    sink = sides.listen(f"receive {option}")
    assert "rejected" in cause(sides.connect("send -s hello"))
    assert "no local address" in cause(sides.connect(f"send -s hello {option}"))
    sides.connect(f"send -s hello {option}", to="$ADDRESS6").check(TIMEOUT)
    assert "hello\n" in sink.check(TIMEOUT)
    copy_file(sides, "write", "descriptors", option)


@slow
@on_any_device
def test_the_sender_may_listen_and_follows_the_client(guest, sides):
    source = sides.listen("send --file -", before="until [ -e go ]; do sleep 0.2; done |")
    sink = sides.connect("receive --num-connections 5")
    guest.eventually("rdma resource show cm_id | grep -c 'state CONNECT ' | grep -x 10", TIMEOUT)
    sides.shell("touch go")
    assert "delivered 0 bytes" in source.check(TIMEOUT)
    sink.check(TIMEOUT)


@slow
@on_any_device
def test_slow_pipes_are_not_silence(sides):
    sink = sides.listen("receive --timeout 5 | { sleep 16; cat >copy; }", before=" ")
    sides.connect("send --timeout 5 --file -", f"{{ sleep 8; cat {SAMPLE}; }} |").check(TIMEOUT)
    sink.check(TIMEOUT)
    sides.shell(f"cmp {SAMPLE} copy")


@slow
@on_rxe
@each_operation
def test_pipes(sides, operation):
    source, sink = OPERATIONS[operation]
    listener = sides.listen(f"{sink} --output - | cat >copy", before=" ")
    sides.connect(f"{source} --file - --num-connections 2", f"cat {SAMPLE} |").check(TIMEOUT)
    listener.check(TIMEOUT)
    sides.shell(f"cmp {SAMPLE} copy")


@slow
@pytest.mark.devices("siw")
@each_operation
def test_a_file_larger_than_memory(guests, machine, operation):
    (guest,) = guests(replace(machine, memory_mib=256, poisoned=False))
    with open(guest.share / "large", "wb") as large:
        for mebibyte in range(300):
            large.write(mebibyte.to_bytes(4, "big") * (1 << 18))
    source, sink = OPERATIONS[operation]
    for job in Sides(guest).pair(f"{source} --file /run/share/large --num-connections 2",
                                 f"{sink} --output /run/share/copy --num-connections 2"):
        job.check(600)
    assert (guest.share / "copy").read_bytes() == (guest.share / "large").read_bytes()
    (guest.share / "copy").unlink()
    assert not list(guest.share.glob(".cmxx-*"))


@slow
@on_rxe
def test_on_linuxs_modules(guests, machine):
    copy_file(Sides(guests(replace(machine, stack="linux"))[0]), "read", "manager")


@on_rxe
def test_closed_messages_stay_out_of_the_data(guest, sides):
    sink = sides.start(f"receive --listen-port {sides.port} --output copy 2>&-")
    guest.await_listener(sides.port)
    sides.connect("send --send-string new").check(TIMEOUT)
    sink.check(TIMEOUT)
    assert sides.shell("cat copy") == "new"


@on_rxe
def test_a_file_that_changes_is_not_delivered(sides):
    sides.shell(f"cp {SAMPLE} input; echo precious >copy")
    source = sides.listen("send --file input")
    sides.shell("truncate -s 1000 input")
    assert "changed while it was read" in cause(sides.connect("receive --output copy"))
    assert "changed while it was read" in cause(source)
    sides.assert_copy_survived()


@on_rxe
def test_a_descriptor_replaces_no_other_file(sides):
    sides.shell("echo precious >notes")
    assert "'notes' is not a descriptor, and would be lost" in cause(sides.start(
        "receive --local-descriptor-path notes --remote-descriptor-path b"))
    assert sides.shell("cat notes") == "precious\n"


@on_rxe
def test_a_link_and_a_mode_are_kept(sides):
    sides.shell("echo old >real; chown 12:34 real; chmod 640 real; ln -s real link")
    sides.transfer("send --send-string new", "receive --output link")
    assert sides.shell("readlink link; stat -c '%a %u %g' real; cat real") == "real\n640 12 34\nnew"


@slow
@on_rxe
@pytest.mark.parametrize("prepare, output, check", [
    ("mkfifo fifo; cat fifo >got 2>&- &", "fifo", "[ -p fifo ]; sleep 1; cat got"),
    ("ln -s got dangling", "dangling", "[ -L dangling ]; cat got"),
    ("printf n >got", "/dev/stdout >>got", "tail -c +2 got"),
    ("printf n >got", "/dev/fd/3 3>>got", "head -c 1 got; tail -c +3 got"),
    (":", "- >got", "cat got")])
def test_special_outputs(sides, prepare, output, check):
    sides.shell(prepare)
    sides.transfer("send --send-string new", f"receive --output {output}")
    assert sides.shell(check) == "new"


@slow
@on_rxe
def test_a_terminal_gets_a_bar_and_no_control_codes(sides):
    def on_terminal(arguments):
        return sides.guest.start(f"script -qec 'cmxx {arguments} -p {sides.port}' /dev/null")

    sides.shell(r"printf 'a\033[2Jb\n' >codes")
    sink = on_terminal("receive")
    sink.await_output("listening", TIMEOUT)
    source = on_terminal(f"send --server-addr $ADDRESS --file {sides.directory}/codes")
    assert "\r[                        ]   0% 0 bytes" in source.check(TIMEOUT)
    assert "a\\x1b[2Jb\r\n" in sink.check(TIMEOUT)


@on_any_device
def test_a_refused_connection(sides):
    assert cause(sides.connect("read --output copy")) == (
        f"cmxx: cannot connect to 192.0.2.1:{sides.port}: rejected: nothing listens on that port")
    assert sides.shell("ls -A") == ""


@on_any_device
def test_mismatched_subcommands(sides):
    source, sink = sides.pair("write --write-string hello", "receive")
    assert "the peer runs 'receive', but 'write' needs 'respond'" in cause(source)
    assert "the peer runs 'write', but 'receive' needs 'send'" in cause(sink)


@slow
@over_ib_cm
@pytest.mark.parametrize("way", ["manager", "descriptors"])
@pytest.mark.parametrize("source, sink, why", [
    ("respond --read-string hi", "receive", "mismatched subcommands"),
    ("send -s hi --num-connections 2", "receive --num-connections 3", "--num-connections is")])
def test_both_sides_name_a_mismatch(sides, way, source, sink, why):
    for job in sides.pair(source, sink, way):
        assert why in cause(job)


@slow
@on_rxe
def test_a_stranger_does_not_end_the_listener(guest, sides):
    sink = sides.listen("receive")
    assert guest.run(f"rping -c -a $ADDRESS -p {sides.port} -C 1", TIMEOUT).status
    assert "already in use" in cause(sides.start(f"receive --listen-port {sides.port}"))
    sides.connect("send --send-string hello").check(TIMEOUT)
    assert "hello\n" in sink.check(TIMEOUT)


@on_any_device
def test_a_killed_source(sides):
    source, sink = sides.stalled()
    source.stop()
    assert "the peer disconnected before the transfer was complete" in cause(sink)
    sides.assert_copy_survived()


@slow
@on_any_device
def test_a_killed_sink(sides):
    source, sink = sides.stalled()
    sink.stop()
    assert "the peer disconnected" in cause(source)
    sides.assert_copy_survived()


@slow
@on_any_device
@each_operation
@pytest.mark.parametrize("victim", [0, 1], ids=["source", "sink"])
def test_a_kill_with_data_in_flight(guest, sides, operation, victim):
    source, sink = OPERATIONS[operation]
    jobs = sides.pair(f"{source} --file /dev/zero", f"{sink} --output /dev/null")
    guest.eventually("cat $(pgrep -x cmxx | sed 's|.*|/proc/&/io|') | grep -E 'wchar: [0-9]{8}'")
    jobs[victim].stop()
    assert "the peer" in cause(jobs[1 - victim])


@slow
@over_ib_cm
def test_a_killed_peer_without_the_manager(sides):
    source, sink = sides.stalled("descriptors")
    source.stop()
    assert "the peer stopped answering" in cause(sink)
    sides.assert_copy_survived()


@pytest.mark.devices("rxe", slow=("siw", "mlx4"))
def test_a_silent_peer(guest, sides, each_way):
    source, sink = sides.stalled(each_way, "--timeout 4")
    guest.send(job=source.number, signal=signal.SIGSTOP)
    assert cause(sink) == "cmxx: the peer was silent for 4 s"
    sides.assert_copy_survived()


@on_any_device
@pytest.mark.parametrize("victim", [0, pytest.param(1, marks=slow)], ids=["source", "sink"])
def test_ctrl_c(sides, victim):
    jobs = sides.stalled()
    assert complaint(jobs[victim].stop(signal.SIGINT)) == "cmxx: interrupted"
    assert cause(jobs[1 - victim]) == "cmxx: the peer gave up: interrupted"
    sides.assert_copy_survived()


@on_rxe
def test_ctrl_c_while_waiting(sides):
    for job in sides.listen("receive -o /run/share/copy"), sides.describe("respond", "a", "b"):
        assert complaint(job.stop(signal.SIGINT)) == "cmxx: interrupted"
    assert sides.shell("ls -A; ls -A /run/share | grep -vx .agent || true") == ""


@on_any_device
def test_a_full_disk(sides, each_way):
    sides.shell("mkdir disk; mount -t tmpfs -o size=300k none disk; echo precious >disk/copy")
    source, sink = sides.pair(f"write --file {SAMPLE}", "respond --output disk/copy", each_way)
    assert cause(sink) == "cmxx: cannot write 'disk/copy': No space left on device"
    assert cause(source) == "cmxx: the peer gave up: No space left on device"
    assert sides.shell("cat disk/copy; ls -A disk") == "precious\ncopy\n"


@slow
@on_rxe
def test_a_closed_pipe(sides):
    sink = sides.listen("receive | true", before=" ")
    assert "Broken pipe" in cause(sides.connect(f"send --file {SAMPLE}"))
    assert cause(sink) == "cmxx: cannot write to standard output: Broken pipe"


@slow
@on_rxe
@pytest.mark.parametrize("arguments, why", [
    ("receive --device mlx9", "no RDMA device is called 'mlx9'; this host has rxe0"),
    ("receive --gid-index 200", "no GID at index 200"),
    ("read --server-addr $ADDRESS6 --server-addr-type ipv4", "is not an IPv4 address"),
    ("read --server-addr $ADDRESS --server-addr-type gid", "is not a GID")])
def test_a_wrong_device_or_address(sides, arguments, why):
    assert why in cause(sides.start(arguments))


@slow
@pytest.mark.disruptive
def test_device_removal(guest, sides, device):
    jobs = sides.stalled()
    remove_device(guest, device)
    assert all(cause(job) for job in jobs)
    sides.assert_copy_survived()


# The double counts the bytes that each side copies to and from the GPU.
@on_rxe
@pytest.mark.parametrize("operation", ["send", *(pytest.param(name, marks=slow)
                                                 for name in ("write", "read"))])
@pytest.mark.parametrize("environment, way, source_copies, sink_copies", [
    (DOUBLE, "staging through pinned host memory, because the RDMA device", (1, 1), (1, 1)),
    (f"LD_PRELOAD={BUILD}/cuda-double/libcuda.so.1", "registered directly", (1, 0), (0, 1)),
    pytest.param(f"{DOUBLE} CUDA_DOUBLE=no-dma-buf", "staging through pinned host memory, "
                 "because the GPU", (1, 1), (1, 1), marks=slow),
], ids=["staged", "direct", "no-export"])
def test_gpu_memory(sides, operation, environment, way, source_copies, sink_copies):
    source, sink = OPERATIONS[operation]
    listener = sides.listen(f"{sink} --output copy --gpu 3b:00.0", environment)
    client = sides.connect(f"{source} --file {SAMPLE} --gpu 00000000:3B:00.0", environment)
    for job, (up, down) in (client, source_copies), (listener, sink_copies):
        printed = job.check(TIMEOUT)
        assert f"GPU 0000:3b:00.0 (test double): {way}" in printed
        assert f"double: up {up * SAMPLE_SIZE} down {down * SAMPLE_SIZE} leaked 0" in printed
    sides.shell(f"cmp {SAMPLE} copy")


@slow
@on_rxe
def test_the_checksum_covers_the_gpu(sides):
    sink = sides.listen("receive --output copy")
    source = sides.connect("send -s hello --gpu 3b:00.0", f"{DOUBLE} CUDA_DOUBLE=corrupt")
    assert "the data was corrupted" in cause(sink)
    result = source.wait(TIMEOUT)
    assert result.status == 1 and "the peer gave up: the data was corrupted" in result.output
    assert sides.shell("ls -A") == ""


@on_rxe
def test_the_gpu_test_program_on_the_double(guest):
    printed = guest.check(f"{DOUBLE} cmxx-gpu-test", TIMEOUT)
    assert printed.count("ok: ") == 5 and "dma-buf: exported" in printed and "leaked 0" in printed
    assert guest.run(f"{DOUBLE} CUDA_DOUBLE=corrupt cmxx-gpu-test", TIMEOUT).status == 1
