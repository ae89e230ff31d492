"""Experiments for a merge queue's batch, which is tested anew once a culprit is out."""

from dataclasses import replace

from sgate.model.verdict import Category
from tests.engine.experiments.world import World, bad_node, broken_base, flake, regression


class Batch(World):
    def _investigation(self, failed):
        return replace(super()._investigation(failed), only_blame=True)


def test_a_flake_beside_a_proven_failure_is_compared_only_outside_a_merge_queue():
    for kind, is_compared in ((World, True), (Batch, False)):
        world = kind({"t010": regression, "t060": flake(0.2)})
        assert world.verdict().category is Category.CODE
        assert any(request.comparisons for request in world.requests) == is_compared


def test_other_verdicts_are_the_same_in_a_merge_queue():
    for other in ({}, {"t010": flake(0.3)}, {"t010": bad_node}, {"t010": broken_base}):
        faults = {"t060": flake(0.2), **other}
        assert Batch(faults).verdict().category is World(faults).verdict().category
