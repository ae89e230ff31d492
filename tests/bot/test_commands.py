import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.bot.commands.parse import CommandError, commands_in
from sgate.bot.text import replies
from sgate.model.bot import BotCommand, Verb
from sgate.model.job import Selection
from sgate.pipeline.run_flags import RUN_FLAGS

SHA = "4f1c9e07" * 5
RUN = BotCommand(Verb.RUN)


def running(**selection):
    return BotCommand(Verb.RUN, selection=Selection(**selection))


@pytest.mark.parametrize(
    ("body", "command"),
    [
        ("/bot run", RUN),
        ("/build", RUN),
        ("  /Bot \u00a0 RUN \t", RUN),
        ("Rebased.\r\n/bot run\r\n\r\nThanks", RUN),
        ("- fixed the leak\n/bot run", RUN),
        ("/bot run\n---", RUN),
        ("> it is flaky\n\n/bot run", RUN),
        ("```\nlog\n```\n/bot run", RUN),
        ('<img src="a.png">\n/bot run', RUN),
        ("The prompt lacked <s>.\n/bot run", RUN),
        ("/bot run\n/bot run", RUN),
        ("/bot run --reuse-test", BotCommand(Verb.RUN, reuse_any=True)),
        (
            "/bot run --reuse-test 12 --disable-fail-fast",
            BotCommand(Verb.RUN, fail_fast=False, reuse_from=12),
        ),
        (
            "/bot run --disable-reuse-test --detailed-log",
            BotCommand(Verb.RUN, reuse=False, detailed_log=True),
        ),
        ('/bot run --stage-list "A10-PyTorch-1, b*"', running(stage_list=("A10-PyTorch-1", "b*"))),
        ("/bot run --stage-list \u201c a ,b, \u201d --debug", running(stage_list=("a", "b"), debug=True)),
        (
            "/bot run \u2014gpu-type A30, H100 --post-merge",
            running(gpu_types=("A30", "H100"), post_merge=True),
        ),
        ("/bot run --test-backend='py torch, cpp'", running(backends=("py torch", "cpp"))),
        ('/bot run --extra-stage a --extra-stage="b"', running(extra_stages=("a", "b"))),
        (
            "/bot run --add-multi-gpu-test --only-multi-gpu-test",
            running(add_multi_gpu=True, only_multi_gpu=True),
        ),
        ("/bot run --disable-multi-gpu-test --skip-test", running(disable_multi_gpu=True, skip_test=True)),
        ("/bot kill", BotCommand(Verb.KILL)),
        ("/bot review", BotCommand(Verb.REVIEW)),
        ("/bot reuse-pipeline", BotCommand(Verb.REUSE)),
        (f"/bot reuse-pipeline {SHA}", BotCommand(Verb.REUSE, SHA)),
        ("/bot skip --comment it's only --help text", BotCommand(Verb.SKIP, reason="it's only --help text")),
        ('/bot skip --comment "a 19" rack', BotCommand(Verb.SKIP, reason="a 19 rack")),
        (f'/bot skip --comment "docs" --sha {SHA}', BotCommand(Verb.SKIP, SHA, "docs")),
        (f"/bot skip {SHA} --comment=docs", BotCommand(Verb.SKIP, SHA, "docs")),
        (f"/ok  to test `{SHA.upper()}`", BotCommand(Verb.APPROVE, SHA)),
        ("/ok-to-test 4f1c9e0", BotCommand(Verb.APPROVE, "4f1c9e0")),
        *(
            (body, BotCommand(Verb.HELP))
            for body in ("/bot", "/bot -h", "/bot --help", "/bot help", "/bot run -h")
        ),
    ],
)
def test_commands_as_people_type_them(body, command):
    assert commands_in(body) == [command]


@pytest.mark.parametrize(
    "body",
    [
        "Please /bot run",
        "`/bot run`",
        "`see\n/bot run\nthere`",
        "> /bot run",
        "> you wrote:\n/bot run",
        "```\n/bot run\n```",
        "~~~sh\n/bot run",
        "````\n```\n/bot run\n````",
        "    /bot run",
        "1. Type\n   ```\n   /bot run\n   ```",
        "<!--\n\n/bot run\n\n-->",
        "<pre>\n\n/bot run\n</pre>",
        "<blockquote>\n\n/bot run\n\n</blockquote>",
        "/build/lib/a.o is missing",
        "/bottle run",
        replies.HELP,
    ],
)
def test_quotations_are_no_commands(body):
    assert commands_in(body) == []


@pytest.mark.parametrize(
    ("body", "fix"),
    [
        ("/bot rnu", "Did you mean `run`?"),
        ("/bot --skip-test", "before the flags"),
        ("/bot run --stagelist a", "Did you mean `--stage-list`?"),
        ("/bot run --stage-list", '`--stage-list "A, B"`'),
        ('/bot run --stage-list "a, b', "not closed"),
        ("/bot run --skip-test unit", "takes no value"),
        ("/bot run --reuse-test last", "number of a run"),
        ("/bot run --reuse-test --disable-reuse-test", "Give one of them"),
        ("/bot run @everyone", "`@everyone`"),
        ("/bot skip", "needs a reason"),
        ('/bot skip --comment " "', "needs a reason"),
        ("/bot kill --all", "Leave it out"),
        ("/ok to test 4f1c", "at least 7"),
    ],
)
def test_an_error_names_its_fix(body, fix):
    [error] = commands_in(body)
    assert isinstance(error, CommandError) and fix in str(error)


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ('"only the "docs" folder"', 'only the "docs" folder'),
        ('""docs" and ("more docs")"', '"docs" and ("more docs")'),
        ('"see "why not --sha""', 'see "why not --sha"'),
        (r'"the \"docs\" of a 19\" rack"', 'the "docs" of a 19" rack'),
        ("\u201conly the \u201cdocs\u201d folder\u201d", 'only the "docs" folder'),
        ("'it's the 'docs' folder'", "it's the 'docs' folder"),
        ("\"the 'docs' folder\"", "the 'docs' folder"),
        ('"docs" and "tests"', "docs and tests"),
        (r'"in C:\"', "in C:\\"),
    ],
)
def test_a_reason_keeps_its_inner_quotes(typed, reason):
    assert commands_in(f"/bot skip --comment {typed}") == [BotCommand(Verb.SKIP, reason=reason)]
    assert commands_in(f'/bot skip --comment={typed} --sha "{SHA}"') == [BotCommand(Verb.SKIP, SHA, reason)]


def test_the_help_lists_every_flag_and_command():
    assert all(f"`{flag}" in replies.HELP for flag in RUN_FLAGS)
    assert all(verb.value in replies.HELP for verb in Verb if verb is not Verb.HELP)


PIECES = [
    *RUN_FLAGS,
    "/bot",
    "/build",
    "run",
    "skip",
    "--comment",
    SHA,
    "<![",
    "<!--",
    "<pre",
    "\u0130",
    "\u017f",
]
TEXTS = st.lists(st.sampled_from([*PIECES, *" \n\r\t\"'`>~=,\u201c\u2014"]) | st.text(max_size=3)).map(
    "".join
)


@pytest.mark.slow
@given(TEXTS)
def test_any_text_gives_commands_or_errors_and_no_reply_is_a_command(text):
    for found in commands_in(f"/bot {text}"):
        assert isinstance(found, BotCommand) or commands_in(str(found)) == []


@given(TEXTS)
def test_nothing_quoted_or_fenced_is_a_command(text):
    lines = f"/bot run\n{text}\n/bot run".replace("\r", "\n").split("\n")
    fence = "~" * (text.count("~") + 3)
    assert commands_in("\n".join([fence, *lines, fence])) == []
    assert commands_in("\n".join(f"> {line}" for line in lines)) == []


def test_an_endless_line_is_refused_unread():
    [error] = commands_in("/bot run --stage-list " + "'a " * 20_000)
    assert "at most 8,000 characters" in str(error)
