"""What a job gets from the jobs that it needs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sgate.model.errors import InputError
from sgate.model.job import Job
from sgate.model.run import JobInput, JobRun, Setup
from sgate.pipeline.expressions import with_needs

BASE_SUFFIX = "@base"  # and the commit's start, if a run builds more than one base


def set_up(job: Job, jobs: Mapping[str, JobRun], source: str, commit: str) -> Setup:
    """Raises InputError if the needed jobs' outputs collide, or lack one that an image names."""
    supplies = [
        JobInput(need.job, need.into, product) for need in job.needs if (product := jobs[need.job].product)
    ]
    outputs: dict[str, dict[str, str]] = defaultdict(dict)
    for supply in supplies:
        for name in (jobs[supply.job].definition.stage, re.sub(rf"{BASE_SUFFIX}(-\w+)?$", "", supply.job)):
            outputs[name].update(supply.product.outputs)
    return Setup(
        replace(job, work=with_needs(job.work, outputs)),
        source,
        commit,
        tuple(supplies),
        _variables(supplies),
    )


def _variables(supplies: Sequence[JobInput]) -> dict[str, str]:
    """A need with `into: DIR` gives each output as DIR_KEY, and as KEY too unless that is ambiguous."""
    givers: dict[str, list[JobInput]] = defaultdict(list)
    variables = {}
    for supply in supplies:
        for key, value in supply.product.outputs.items():
            givers[key].append(supply)
            if supply.into:
                variables[f"{re.sub(r'[^A-Z0-9]', '_', supply.into.upper())}_{key}"] = value
    for key, all_givers in givers.items():
        plain = [supply for supply in all_givers if not supply.into]
        values = {supply.product.outputs[key]: supply.job for supply in plain or all_givers}
        if len(values) == 1:
            variables[key] = next(iter(values))
        elif plain:
            first, second, *_ = values.values()
            raise InputError(
                f"The jobs {first} and {second} output different values for {key}. "
                f"Rename one, or separate them with `needs: [{{job: {second}, into: DIR}}, ...]`."
            )
    return variables
