"""Works out a job's inputs: the artifacts and outputs that it gets from the jobs that it needs."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sgate.model.errors import InputError
from sgate.model.job import Job, name_in_file
from sgate.model.run import JobInput, JobRun, Setup
from sgate.pipeline.expressions import with_needs
from sgate.protocol.outputs import FIX, excess


def set_up(job: Job, jobs: Mapping[str, JobRun], source: str, commit: str) -> Setup:
    """A job's set-up, from its source and the products of the jobs that it needs.

    Raises InputError if their outputs collide, exceed the limits together, or lack one that an image names.
    """
    products = ((need, jobs[need.job].product) for need in job.needs)
    inputs = [JobInput(need.job, need.into, product) for need, product in products if product]
    outputs: dict[str, dict[str, str]] = defaultdict(dict)
    for given in inputs:
        for name in (jobs[given.job].definition.stage, name_in_file(given.job)):
            outputs[name].update(given.product.outputs)
    job = replace(job, work=with_needs(job.work, outputs))
    variables = _variables(inputs)
    if too_much := excess(variables):
        raise InputError(f"The outputs of the jobs that it needs {too_much}. {FIX}")
    return Setup(job, source, commit, tuple(inputs), variables)


def _variables(inputs: Sequence[JobInput]) -> dict[str, str]:
    """The environment variables that the inputs' outputs become.

    A need with `into: DIR` gives each output as DIR_KEY, and as KEY too unless that is ambiguous.
    """
    givers: dict[str, list[JobInput]] = defaultdict(list)
    variables = {}
    for given in inputs:
        for key, value in given.product.outputs.items():
            givers[key].append(given)
            if given.into:
                variables[f"{re.sub(r'[^A-Z0-9]', '_', given.into.upper())}_{key}"] = value
    for key, all_givers in givers.items():
        plain = [given for given in all_givers if not given.into]
        values = {given.product.outputs[key]: given.job for given in plain or all_givers}
        if len(values) == 1:
            variables[key] = next(iter(values))
        elif plain:
            first, second, *_ = values.values()
            raise InputError(
                f"The jobs {first} and {second} output different values for {key}. "
                f"Rename one, or separate them with `needs: [{{job: {second}, into: DIR}}, ...]`."
            )
    return variables
