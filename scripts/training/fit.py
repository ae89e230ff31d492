"""Fits the weights of features, so that a softmax over each log's lines favours the labelled ones."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

_DECAY = 1.0
_ROBUSTNESS = 0.5  # 0 would be cross-entropy, where one odd label can pull without limit
_STEPS = 60


@dataclass(frozen=True)
class Example:
    """One reading of a log: the features of its candidate lines, and which of those are labelled."""

    project: str
    features: list[list[str]]
    labelled: list[bool]


def fit(examples: list[Example], readings: int) -> dict[str, float]:
    """The weights, by feature. Each log is among the examples `readings` times."""
    examples = [example for example in examples if any(example.labelled)]
    rows = [names for example in examples for names in example.features]
    names = sorted({name for row in rows for name in row})
    column = {name: number for number, name in enumerate(names)}
    columns = [column[name] for row in rows for name in row]
    matrix = csr_matrix((np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])))
    labelled = np.concatenate([example.labelled for example in examples])
    sizes = np.array([len(example.labelled) for example in examples])
    starts = np.cumsum(sizes) - sizes
    # A project's logs are much alike, so together they count only as the root of their number.
    counts = Counter(example.project for example in examples)
    importance = np.array([(counts[example.project] * readings) ** -0.5 for example in examples]) / 1.5

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        sums = matrix @ weights
        odds = np.exp(sums - np.repeat(np.maximum.reduceat(sums, starts), sizes)) + 1e-30
        shares = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        right = np.add.reduceat(shares * labelled, starts)
        gain = importance * right**_ROBUSTNESS
        slope = np.repeat(gain, sizes) * shares * (1 - labelled / np.repeat(right, sizes))
        return _DECAY * weights @ weights / 2 - gain.sum() / _ROBUSTNESS, matrix.T @ slope + _DECAY * weights

    found = minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return {name: round(float(weight), 2) for name, weight in zip(names, found.x, strict=True)}
