"""sgate against a plain pytest, on generated suites and histories.

SGATE_SEEDS=7,100-199 plays those seeds in place of the fixed ones. With `-rP`, each tells its history and
what it covered.
"""

import contextlib
import os

import pytest

from tests.differential.histories import history_of
from tests.differential.judging import judge
from tests.differential.playing import Player
from tests.support.project import Project

# What each must cover, however the shards race. Choose them anew after a change to the generator.
FIXED = {
    2: "red-company red-noise red-rerun",
    4: "harmless-passes split-passes",
    6: "red-after-cancel red-skip",
    20: "red-after-cancel red-rerun red-skip",
    36: "harmless-passes red-company",
    46: "red-exit red-rerun red-shards",
    53: "harmless-passes red-company red-rerun",
    58: "red-rerun red-skip",
    63: "red-node red-rerun",
    70: "red-exit red-node red-noise",
    72: "harmless-passes red-exit red-split",  # on the lab, like the next
    88: "red-company red-nodes red-rerun red-shards",
    292: "red-company red-shards",
}


def seeds():
    if not (wanted := os.environ.get("SGATE_SEEDS")):
        return FIXED
    ranges = (each.split("-") for each in wanted.split(","))
    return {seed: "" for ends in ranges for seed in range(int(ends[0]), int(ends[-1]) + 1)}


@pytest.mark.lab
@pytest.mark.timeout(600)
@pytest.mark.parametrize("seed", seeds())
def test_sgate_is_green_only_where_a_plain_run_is(seed, request, tmp_path):
    history = history_of(seed)
    print(history)
    lab = request.getfixturevalue("lab") if history.on_lab else None
    with contextlib.closing(Player(Project(tmp_path, "slurm" if lab else "local", lab), history)) as player:
        covered, wrongs = judge(history, player)
    print(f"Seed {seed} covered: {' '.join(sorted(covered))}")
    assert not wrongs
    assert covered >= set(seeds()[seed].split())
