# SPDX-License-Identifier: GPL-2.0
"""The simulator against measured figures, and the retry policy against the simulator.
Then the protocol's invariants, in random worlds.

All seconds here are virtual: they depend on the seed alone.
"""

import json
import re
import subprocess
from functools import cache
from pathlib import Path
from statistics import mean

import pytest

from rig import modules
from rig.host import CXX, CXX_STANDARD

MEASURED = ("storm", "backlog-128", "backlog-16", "loss")
MIXED = ("ours-linux", "linux-ours")


def run(*arguments):
    return subprocess.run([modules.build_tools() / "cmxx-simulate", *arguments], text=True,
                          capture_output=True)


@cache
def simulate(scenario, seed=1):
    """The program fails if an invariant does not hold."""
    done = run("--json", "--seed", str(seed), scenario)
    assert done.returncode == 0, done.stderr
    (row,) = json.loads(done.stdout)
    return row


def figures(scenario, pairing):
    return simulate(scenario)["simulated"][pairing]


def seconds(scenario, pairing):
    seeds = range(1, 61 if "loss" in scenario or "mra" in scenario else 2)
    return mean(simulate(scenario, seed)["simulated"][pairing]["seconds"] for seed in seeds)


def test_the_table_is_labelled_and_follows_the_seed():
    first, again, other = (run("--seed", seed, "loss-10").stdout for seed in "112")
    assert first.startswith("Simulated seconds")
    assert first == again
    assert first.splitlines()[-1] != other.splitlines()[-1]


def test_an_unknown_scenario_lists_the_known():
    done = run("tempest")
    assert done.returncode != 0 and "many-to-one" in done.stderr


@pytest.mark.parametrize("scenario", MEASURED)
def test_the_model_of_linux_gives_the_measured_figures(scenario):
    least, most = simulate(scenario)["linux_measured"]
    assert least <= seconds(scenario, "linux-linux") <= most


@pytest.mark.parametrize("scenario, gain", [
    ("backlog-128", 12), ("backlog-16", 25), ("loss", 10), ("loss-10", 10), ("loss-30", 2),
    ("early-mra", 5), ("many-to-one", 5)])
def test_gain_over_linux(scenario, gain):
    assert seconds(scenario, "ours-ours") * gain <= seconds(scenario, "linux-linux")


@pytest.mark.parametrize("pairing", MIXED)
@pytest.mark.parametrize("scenario", [
    *MEASURED, "calm", "loss-10", "loss-30", "slow-accept", "slow-backlog", "early-mra",
    "late-mra", "req-barrier-5k", "many-to-one"])
def test_linux_on_one_end_is_no_slower_than_on_both(scenario, pairing):
    """The margin is for chance: where the timers are Linux's, the two are the same on average."""
    assert seconds(scenario, pairing) <= 1.05 * seconds(scenario, "linux-linux")


@pytest.mark.parametrize("scenario", ["req-barrier", "dreq-barrier"])
def test_a_server_that_waits_for_everything_costs_a_few_holds(scenario):
    assert seconds(scenario, "ours-ours") < seconds(scenario, "linux-linux") + 0.1


def test_a_storm_needs_few_retries_and_overflows_nothing():
    for pairing in ("ours-ours", "ours-linux"):
        storm = figures("storm", pairing)
        assert storm["overflows"] == 0
        assert storm["retries"] < figures("storm", "linux-linux")["retries"] / 10


def test_a_dead_peer_delays_nobody_and_is_not_given_up_sooner():
    ours, linux = (figures("dead-peer", pairing) for pairing in ("ours-ours", "linux-linux"))
    assert ours["established"] == linux["established"] == 400
    assert ours["seconds"] <= 1.05 * linux["seconds"]
    assert ours["soonest_give_up"] >= linux["soonest_give_up"] > 73


def test_overload_does_not_collapse():
    assert figures("overload", "linux-linux")["failed"] > 0
    assert figures("overload", "ours-ours")["established"] == 64_000
    assert figures("overload", "ours-linux")["established"] == 64_000


@pytest.mark.parametrize("scenario, connections", [
    ("all-to-all", 499_500), ("outage-3", 100), ("outage-10", 100), ("outage-30", 100)])
def test_every_connection_is_made(scenario, connections):
    for outcome in simulate(scenario)["simulated"].values():
        assert (outcome["established"], outcome["failed"]) == (connections, 0)


def test_random_worlds_keep_the_invariants_and_reach_everything():
    done = run("--chaos", "50000")
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.startswith("50000 worlds from seed 1 kept every invariant")


def test_too_few_worlds_to_reach_everything_fail():
    done = run("--chaos", "1")
    assert done.returncode == 1 and "never reached: " in done.stderr


def test_a_world_follows_its_seed():
    first, again, other = (run("--replay", seed).stdout for seed in "112")
    assert first == again != other


def test_a_planted_bug_is_found_and_its_seed_replays_it(tmp_path):
    root = Path(__file__).parents[2]
    source = (root / "mad/proto/reception.cpp").read_text()
    planted = source.replace("raise(Event::rtu_received", "raise(Event::drep_received")
    assert planted != source
    objects = [path for path in (modules.build_tools().parent / "simulator").rglob("*.o")
               if path.name != "reception.o"]
    program = tmp_path / "planted"
    subprocess.run([CXX, CXX_STANDARD, f"-I{root}", f"-I{root}/include", "-o", program, *objects,
                    "-xc++", "-", "-lfmt"], input=planted, text=True, check=True)

    found = subprocess.run([program, "--chaos", "1000"], text=True, capture_output=True)
    assert found.returncode == 1 and "not true that events come in order" in found.stderr
    advice = re.search(r"cmxx-simulate (--replay \d+)", found.stderr)
    assert advice
    again = subprocess.run([program, *advice[1].split()], text=True, capture_output=True)
    assert (again.returncode, again.stderr) == (1, found.stderr)
    assert again.stdout.endswith("is told drep_received\n")
