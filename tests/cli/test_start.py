"""Most tests start the command warm, with all imported, and would miss a module that cannot be first."""

import pytest

from sgate.cli.main import COMMANDS


@pytest.mark.slow
@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_starts_by_itself(project, name):
    assert f"Usage: sgate {name}" in project.finish(project.start(name, "--help")).stdout
