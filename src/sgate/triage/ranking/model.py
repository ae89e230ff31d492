"""Scores lines by a softmax over the sums of their features' weights, which `scripts/train-ranking` makes."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.ranking.features import line_features

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


@cache
def load_weights() -> Mapping[str, float]:
    """The weight of each feature, by its name."""
    weights: dict[str, float] = json.loads(WEIGHTS_FILE.read_bytes())
    return weights


def score_lines(case: Case, ranked: Sequence[Match]) -> dict[int, float]:
    """The probability that each line explains the failure, by index. Lines that could not are left out."""
    weights = load_weights()
    odds = {
        index: math.exp(sum([weights.get(name, 0.0) for name in names]))
        for index, names in line_features(case, ranked).items()
    }
    total = sum(odds.values())
    return {index: value / total for index, value in odds.items()}


def best_lines(scores: Mapping[int, float]) -> list[int]:
    """The indexes of the scored lines, the highest score first."""
    return sorted(scores, key=lambda index: (-scores[index], index))
