"""Makes the recipe of a few files, and runs its steps."""

import os
import subprocess

from sgate.tools.scaffold.detect import recipe_for
from sgate.tools.scaffold.project import Project
from tests.source.repos import write


def recipe_of(folder, files):
    return recipe_for(Project(write(folder, files)))


def steps_of(recipe):
    return {step.name: step.run for step in recipe.steps}


def said(recipe):
    return "\n".join(guess.text for guess in recipe.guesses)


def run(folder, recipe, *more):
    """Runs the steps and then `more`, and returns what the last printed."""
    env = os.environ | dict(recipe.env) | {"SGATE_CPUS": "2"}
    for script in (*steps_of(recipe).values(), *more):
        done = subprocess.run(
            ["bash", "-ec", script], cwd=folder, env=env, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
