"""`sgate run`, `sgate plan` and `/bot run` read one table of flags."""

import pytest
from typer.testing import CliRunner

from sgate.bot.commands.parse import commands_in
from sgate.bot.text.replies import HELP
from sgate.cli.main import build_app
from sgate.model.errors import InputError
from sgate.pipeline.run_flags import RUN_FLAGS, read_flags

VALUES = {"nothing": [[]], "names": [["a"], ["a, b*"]], "run": [[], ["12"]]}
CASES = [[name, *value] for name, flag in RUN_FLAGS.items() for value in VALUES[flag.takes]]
CASES += [["--gpu-type", "a", "--gpu-type", "b"], ["--reuse-test", "--debug"]]
FIELDS = list(read_flags({}))


class Planned(Exception):
    """Ends a command at the point where it has its options."""


@pytest.fixture
def options_of(monkeypatch):
    def stop(options, *_):
        raise Planned(options)

    def parsed(command, words):
        with pytest.raises(Planned) as stopped:
            CliRunner().invoke(build_app((command,)), [command, *words], catch_exceptions=False)
        return stopped.value.args[0]

    monkeypatch.setattr("sgate.cli.support.start.make_plan", stop)
    monkeypatch.setattr("sgate.cli.plan.dry_run", stop)
    return parsed


def bot_command(words):
    [command] = commands_in(" ".join(["/bot run", *words]))
    return command


@pytest.mark.parametrize("words", CASES, ids=" ".join)
def test_a_flag_means_the_same_everywhere(words, options_of):
    command, options = bot_command(words), options_of("run", words)
    assert command != bot_command([])
    shared = [name for name in FIELDS if name != "detailed_log"]  # it goes to the display, not to the engine
    assert [getattr(options, name) for name in shared] == [getattr(command, name) for name in shared]
    if RUN_FLAGS[words[0]].in_plan:
        assert options_of("plan", words) == options


@pytest.mark.parametrize(
    "words",
    [
        ["--stage-list", ","],
        ["--reuse-test", "--disable-reuse-test"],
        ["--only-multi-gpu-test", "--disable-multi-gpu-test"],
        ["--disable-multi-gpu-test", "--add-multi-gpu-test"],
    ],
    ids=" ".join,
)
def test_both_parsers_refuse_in_the_same_words(words, options_of):
    with pytest.raises(InputError) as refused:
        options_of("run", words)
    assert str(bot_command(words)).replace("`", "") == str(refused.value)


def test_the_bots_help_marks_the_flags_that_make_a_run_partial():
    assert '| `--gpu-type "A30, H100"` | Only jobs on these GPU types | yes |' in HELP
    assert '| `--extra-stage "A, B"` | Adds these stages or jobs | |' in HELP
