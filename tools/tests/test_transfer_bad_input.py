# SPDX-License-Identifier: GPL-2.0
"""What a transfer cannot trust: descriptors that people have copied, and a peer's messages."""

import pytest

from transfers import TIMEOUT, cause

pytestmark = pytest.mark.devices("rxe")
slow = pytest.mark.slow


def rogue(sides, misdeed):
    return sides.shell(f"cmxx-rogue-peer {misdeed} $ADDRESS {sides.port}")


def test_descriptors_survive_windows(sides):
    sink = sides.describe("respond", "b", "a.txt")
    source = sides.describe("write --write-string hello", "a", "b.txt", "memory.txt")
    sides.shell(r"""sed 's/$/\r/' a | iconv -t UTF-16 >a.txt
        { printf '\xef\xbb\xbf$ cat b\n\n'; sed 's/^/  /; s/$/ \r/' b | tr a-z A-Z; } >b.txt
        head -n -1 memory | tr '\n' ' ' >memory.txt""")
    source.check(TIMEOUT)
    assert "hello\n" in sink.check(TIMEOUT)


def test_bad_descriptors(sides):
    sides.describe("respond", "old", "none", "old-memory").stop()
    sides.describe("respond", "live", "none", "live-memory")
    sides.shell("""head -c 90 old >cut; sed 's/^lid 0/lid 1/' old >edited; cat old old >twice
        sed '1s/ 1/ 2/' old >newer; ln -s own.local own""")
    jobs = {why: sides.describe(f"write -w hi --timeout {seconds}", f"{remote}.local", remote,
                                "old-memory" if remote == "live" else "unused")
            for remote, seconds, why in [
                ("old", 2, "'old' is stale"), ("cut", 9, "'cut' is truncated"),
                ("edited", 9, "'edited' is damaged"), ("twice", 9, "more than one descriptor"),
                ("newer", 9, "has format version 2"), ("live", 9, "'old-memory' is stale"),
                ("own", 9, "own descriptor, not the peer's: they are swapped"),
                ("old-memory", 9, "two files are swapped")]}
    for why, job in jobs.items():
        assert why in cause(job)


@slow
def test_copying_descriptors_may_outlast_the_timeout(sides):
    sides.describe("send -s old", "a.copy", "none").stop()
    source = sides.describe("send -s hello --timeout 4", "a", "b")
    sink = sides.describe("receive", "b", "a.copy")
    sides.shell("sleep 8; cp a a.copy")
    source.check(TIMEOUT)
    assert "hello\n" in sink.check(TIMEOUT)


@slow
def test_both_sides_write_one_descriptor(sides):
    first = sides.describe("receive", "a", "b")
    sides.describe("send -s hello", "a", "b")
    assert "'a' was overwritten: are one side's paths swapped?" in cause(first)


@pytest.mark.parametrize("misdeed, victim, why", [
    ("huge-chunk", "respond -o copy", "a chunk of the wrong size"),
    ("wrong-checksum", "receive -o copy", "the data was corrupted"),
    *(pytest.param(*case, marks=slow) for case in [
        ("missing-payload", "receive -o copy", "a chunk of the wrong size"),
        ("unknown-kind", "receive -o copy", "a message of an unknown kind"),
        ("second-hello", "receive -o copy", "repeated hello"),
        ("overdraft", "respond 1<>fifo", "more chunks than it had credits"),
        ("spare-credits", "respond --file - <>fifo", "a credit for no chunk"),
        ("early-confirmation", "respond --file - <>fifo", "a confirmation before the end")])])
def test_a_peer_that_breaks_the_protocol(sides, misdeed, victim, why):
    sides.shell("mkfifo fifo")
    job = sides.listen(victim)
    assert why in rogue(sides, misdeed)
    assert why in cause(job)
    assert sides.shell("ls -A") == "fifo\n"


def test_a_peers_words_stay_text(sides):
    sink = sides.listen("receive")
    rogue(sides, "escape-codes")
    assert cause(sink) == r"cmxx: the peer gave up: \x1b[2J\x0abye"


@pytest.mark.parametrize("misdeed, victim", [
    ("write-beyond", "respond"), ("write-as-reader", "respond -r hi"),
    pytest.param("write-before", "respond", marks=slow),
    pytest.param("read-beyond", "respond -r hi", marks=slow)])
def test_a_peer_reaches_only_the_ring(sides, misdeed, victim):
    job = sides.listen(victim)
    assert rogue(sides, misdeed) in ("remote access error\n", "remote invalid request error\n")
    assert cause(job)
