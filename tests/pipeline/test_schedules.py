import calendar
import textwrap

import pytest

from sgate.model.errors import InputError
from sgate.model.job import Schedule, Selection
from sgate.pipeline.cron import next_time
from sgate.pipeline.load import load_for_run
from sgate.pipeline.select import select
from tests.pipeline.helpers import fault, load

PIPELINE = """
    params: {REF: stable}
    schedules:
      nightly: {cron: "0  2 * * *", params: {REF: master}}
      weekly: "@weekly"
      images: {cron: 0 4 * * mon-fri, stages: ima*}
    stages:
      build: {run: a, artifacts: out}
      unit: {run: a, needs: build, paths: src}
      merged: {run: a, when: post-merge}
      data: {run: a, when: manual}
      soak: {run: a, when: nightly, needs: [build, data]}
      both: {run: a, when: [weekly, images]}
      image: {run: a, when: Manual, needs: build}
"""


def test_the_forms_of_a_schedule():
    assert load(PIPELINE).schedules == (
        Schedule("nightly", "0 2 * * *", {"REF": "master"}),
        Schedule("weekly", "0 0 * * 0"),
        Schedule("images", "0 4 * * mon-fri", stages=("ima*",)),
    )


@pytest.mark.parametrize(
    ("flags", "names", "partial"),
    [
        ({}, "build", False),
        ({"post_merge": True}, "build merged", False),
        ({"extra_stages": ("soak",)}, "build data soak", False),
        ({"schedule": "nightly"}, "build unit merged data soak", False),
        ({"schedule": "weekly"}, "build unit merged both", False),
        ({"schedule": "images"}, "build both image", True),
        ({"schedule": "nightly", "stage_list": ("unit",)}, "build unit", True),
        ({"schedule": "nightly", "skip_test": True}, "build", True),
    ],
)
def test_the_jobs_that_a_run_takes(flags, names, partial):
    selected = select(load(PIPELINE), Selection(**flags), ["README.md"], lambda _: ())
    assert (" ".join(selected.names), selected.partial) == (names, partial)


@pytest.mark.parametrize(("given", "value"), [({}, "master"), ({"REF": "mine"}, "mine")])
def test_a_given_parameter_beats_the_schedules(tmp_path, given, value):
    (tmp_path / "sgate.yml").write_text(textwrap.dedent(PIPELINE))
    pipeline, params = load_for_run(tmp_path, given, "nightly")
    assert pipeline.jobs[0].work.env == params == {"REF": value}


def test_without_top_level_params_only_the_schedule_sets_its_own(tmp_path):
    (tmp_path / "sgate.yml").write_text(textwrap.dedent(PIPELINE).replace("params: {REF: stable}", ""))
    assert load_for_run(tmp_path, {}, "nightly")[0].jobs[0].work.env == {"REF": "master"}
    assert load_for_run(tmp_path, {}, "weekly")[0].jobs[0].work.env == {}
    with pytest.raises(InputError, match=r"no such parameter\. Did you mean 'REF'"):
        load_for_run(tmp_path, {"REFF": ""}, "nightly")


@pytest.mark.parametrize("name", ["nighty", ""])
def test_a_run_of_an_unknown_schedule_is_refused(name):
    with pytest.raises(InputError, match=f"sgate.yml: no schedule is named '{name}'.*nightly"):
        select(load(PIPELINE), Selection(schedule=name), None, lambda _: ())


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("n: {cron: 0 2 * *}", "not five short fields. Write minute, hour"),
        ("n: {cron: 0 0 2 * * *}", "not five short fields"),
        ("n: {cron: '@reboot'}", "not five short fields"),
        ("n: {cron: 0 24 * * *}", "'24' is no hour. Write 0 to 23"),
        ("n: {cron: '*/0 * * * *'}", "is no minute"),
        ("n: {cron: 0 0 * * fri-mon}", "is no day of week"),
        ("n: {cron: H 2 * * *}", "Jenkins's H"),
        ("n: {cron: 0 0 30 2 *}", "never fires"),
        ("n: {cron: '0 0 */31 2 mon#3'}", "never fires"),
        ("n: */5 * * * *", "quotes"),
        ("n: {params: {REF: a}}", "'cron' is missing"),
        ("n: {cron: '@daily', timezone: CET}", "Unknown key 'timezone'"),
        ("n: {cron: '@daily', params: {REFF: a}}", "no parameter 'REFF'. Did you mean 'REF'?"),
        ("n: {cron: '@daily', params: {REF: '${{ matrix.a }}'}}", "cannot be filled in"),
        ("n: {cron: '@daily', stages: soka}", "Did you mean 'soak'?"),
        ("n:", "expected a mapping"),
        ("{n: '@daily', Manual: '@daily'}", "Give it another name"),
        ("{n: '@daily', post_merge: '@daily'}", "Give it another name"),
        ("{n: '@daily', a/b: '@daily'}", "a name of up to 50 letters"),
        ("{n: '@daily', idle: '@daily'}", "runs no job. Give a stage `when: idle`"),
    ],
)
def test_a_bad_schedule_has_one_error_at_its_line(entry, message):
    error = fault(f"params: {{REF: a}}\nschedules:\n  {entry}\nstages:\n  soak: {{run: a, when: n}}\n")
    assert error.line == 3 and message in error.message


def test_when_names_a_schedule_that_exists():
    stages = "stages:\n  a:\n    run: a\n    when: [post-merge, nighty]\n"
    assert "declared at the top: schedules:" in fault(stages).message
    assert fault(f"{stages}schedules: {{nightly: '@daily'}}") == (
        4,
        "when: 'nighty' is not known. Did you mean 'nightly'?",
    )


def test_times_are_in_utc_and_strictly_later():
    two = calendar.timegm((2027, 3, 28, 2, 0, 0))  # Europe's clocks skip this hour
    assert [next_time("0 2 * * *", two + offset) for offset in (-0.5, 0, 0.5)] == [two, *[two + 86400] * 2]
