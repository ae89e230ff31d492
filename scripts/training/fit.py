"""Fits the weights of features, so that a softmax over each log's lines favours the labelled ones."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

_DECAY = 4.0
_ROBUSTNESS = 0.5  # 0 would be cross-entropy, where one odd label can pull without limit
_STEPS = 60
# So few projects cannot teach what each word means, so weights decay towards these signs and not to zero.
_PRIOR = 0.5
_FOR = {
    *("error", "failed", "fatal", "crash", "timeout", "cannot", "negation", "absent", "invalid", "demand"),
    *("comparison", "assertion", "shouts", "cross", "red", "place", "starts with a place", "alarming"),
    *("exception's name", "exception's message", "clear error", "cause", "under an alarming heading"),
    *("breaks a routine", "last word before a closing line"),
    *("region: failed_step", "opens a report", "in the first report", "lines under the first heading <= 8"),
}
_AGAINST = {
    *("warning", "aside", "skipped", "success", "progress", "advice", "exit", "duration", "played down"),
    *("sums up", "exit line", "said before", "flags", "frame", "measure", "announces a stack", "tick"),
    *("notice", "after the job's end", "region: passed_step", "region: clean_up"),
    *(
        "match that does not count",
        "routine",
        "heading",
        "cause above the reports",
        "result above the heading",
        "result without details",
    ),
}
# Labelled passages often take these in, but they tell a reader nothing.
_CLOSING = {"exit line": 3, "sums up": 1}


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
    names = sorted(set().union(*rows, _FOR, _AGAINST))
    column = {name: number for number, name in enumerate(names)}
    columns = [column[name] for row in rows for name in row]
    matrix = csr_matrix(
        (np.ones(len(columns)), columns, np.cumsum([0, *map(len, rows)])), (len(rows), len(names))
    )
    labelled = np.concatenate([example.labelled for example in examples])
    sizes = np.array([len(example.labelled) for example in examples])
    starts = np.cumsum(sizes) - sizes
    # A project's logs are much alike, so together they count only as the root of their number.
    counts = Counter(example.project for example in examples)
    importance = np.array([(counts[example.project] * readings) ** -0.5 for example in examples])
    prior = np.array(
        [_PRIOR * ((name in _FOR) - (name in _AGAINST) - _CLOSING.get(name, 0)) for name in names]
    )

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        sums = matrix @ weights
        odds = np.exp(sums - np.repeat(np.maximum.reduceat(sums, starts), sizes)) + 1e-30
        shares = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        right = np.add.reduceat(shares * labelled, starts)
        gain = importance * right**_ROBUSTNESS
        slope = np.repeat(gain, sizes) * shares * (1 - labelled / np.repeat(right, sizes))
        drift = weights - prior
        return _DECAY * drift @ drift / 2 - gain.sum() / _ROBUSTNESS, matrix.T @ slope + _DECAY * drift

    found = minimize(loss, prior, jac=True, method="L-BFGS-B", options={"maxiter": _STEPS})
    return {name: round(float(weight), 2) for name, weight in zip(names, found.x, strict=True)}
