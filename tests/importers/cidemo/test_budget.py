import re

import pytest

from sgate.importers.cidemo.lint import is_matrix, lint_matrix
from tests.importers.cidemo.matrices import allocate, images, matrix, run, shell, stop

TWO_IMAGES = {"runs_on_dockers": images("gcc", "clang")}
WRAPPER = 'ci/run_on_slurm.sh --test_script_path="make check" --slurm_job_id=$(cat {})'


def overruns(text):
    """Each error's sum and limit, in minutes."""
    errors = [each for each in lint_matrix(text, "m.yaml") if each.severity == "error"]
    assert {each.rule for each in errors} <= {"time-budget"}, errors
    return [tuple(map(int, re.findall(r"(\d+) minutes", each.message))) for each in errors]


CASES = {
    "too short": (matrix(allocate(), run(45), run(30)), [(75, 60)]),
    "filled to the minute": (matrix(allocate(), run(45), run(15)), []),
    "a step without a timeout": (matrix(allocate(), run(45), run()), []),
    "the default for steps": (matrix(allocate(), run(), run(30), timeout=40), [(70, 60)]),
    "before the allocation": (matrix(shell("make", 90), allocate(timeout=90), run(45)), []),
    "while it is held": (matrix(allocate(), shell("make", 30), run(45)), [(75, 60)]),
    "after its last use": (matrix(allocate(), run(45), shell("upload", 30), stop()), []),
    "after stop": (matrix(allocate(), run(45), stop(), run(30), shell("upload", 30)), []),
    "parallel": (matrix(allocate(), run(45, parallel=True), run(50, parallel=True), run(10)), []),
    "parallel, then more": (
        matrix(allocate(), run(45, parallel=True), run(50, parallel=True), run(11)),
        [(61, 60)],
    ),
    "parallel, but apart": (
        matrix(allocate(), run(30, parallel=True), run(1), run(30, parallel=True)),
        [(61, 60)],
    ),
    "disabled": (
        matrix(allocate(), run(45), run(30, enable=False), run(30, enable="${ON}"), env={"ON": "no"}),
        [],
    ),
    "enabled": (matrix(allocate(), run(45), run(30, enable="${ON}"), env={"ON": True}), [(75, 60)]),
    "one after the other": (matrix(allocate(), run(45), stop(), allocate("20"), run(30), stop()), [(30, 20)]),
    "two, each with its file": (
        matrix(
            allocate(file="a"), allocate("2:00:00", "b"), run(50, "a"), run(60, "b"), stop("b"), stop("a")
        ),
        [],
    ),
    "one waits for the other": (
        matrix(allocate(file="a"), allocate(file="b"), run(50, "a"), run(50, "b")),
        [(100, 60)],
    ),
    "variables": (
        matrix(
            allocate("${LIMIT}"), run("$T"), run("${U:-31}"), env={"LIMIT": "0${H}:00:00", "H": 1, "T": 30}
        ),
        [(61, 60)],
    ),
    "a step's variables": (matrix(allocate(), run("${T}", env={"T": 61}), env={"T": 5}), [(61, 60)]),
    "a limit that only Jenkins knows": (matrix(allocate("${LIMIT}"), run(500)), []),
    "variables in a circle": (matrix(allocate("$A"), run(500), env={"A": "$B$B", "B": "$A$A"}), []),
    "minutes and seconds": (matrix(allocate("30:00"), run(45)), [(45, 30)]),
    "days": (matrix(allocate("1-00:00:00"), run(1440)), []),
    "--time among extraArgs": (matrix(allocate(args={"extraArgs": ["--time", "30"]}), run(45)), [(45, 30)]),
    "an axis": (matrix(allocate(), run("${t}"), matrix={"axes": {"t": [50, 70], "w": [0, 1]}}), [(70, 60)]),
    "an excluded cell": (
        matrix(allocate(), run("${t}"), matrix={"axes": {"t": [50, 70]}, "exclude": [{"t": "7."}]}),
        [],
    ),
    "an included cell": (
        matrix(allocate(), run("${t}"), matrix={"axes": {"t": [50, 70]}, "include": [{"t": 50}]}),
        [],
    ),
    "a key of the image": (
        matrix(allocate("${T}"), run(45), runs_on_dockers=images("gcc", T=40)),
        [(45, 40)],
    ),
    "steps for different images": (
        matrix(
            allocate(),
            run(45, containerSelector="{name: 'gcc'}"),
            run(45, containerSelector="{name:'cl.*'}"),
            **TWO_IMAGES,
        ),
        [],
    ),
    "a pattern must match all of the name": (
        matrix(allocate(), run(45), run(45, containerSelector="{name: 'cc'}"), **TWO_IMAGES),
        [],
    ),
    "a list of selectors": (
        matrix(
            allocate(), run(45), run(45, containerSelector=["{name: 'x'}", {"name": "gcc|y"}]), **TWO_IMAGES
        ),
        [(90, 60)],
    ),
    "a selector on an axis": (
        matrix(
            allocate(),
            run(45, containerSelector="{w: 0}"),
            run(45, containerSelector="{w: '1', name: 'gcc'}"),
            matrix={"axes": {"w": [0, 1]}},
            **TWO_IMAGES,
        ),
        [],
    ),
    "a tool image": (matrix(allocate(), run(90), runs_on_dockers=images("lint", category="tool")), []),
    "an image of another architecture": (
        matrix(allocate(), run(90), runs_on_dockers=images("gcc"), matrix={"axes": {"arch": ["aarch64"]}}),
        [],
    ),
    "a step for an agent only": (
        matrix(
            allocate(),
            run(45),
            run(45, agentSelector="{nodeLabel: 'x'}"),
            step_allow_single_selector=True,
            **TWO_IMAGES,
        ),
        [],
    ),
    "pipeline_start": (matrix(run(45), run(45), pipeline_start=allocate()), [(90, 60)]),
    "salloc": (
        matrix(
            shell("salloc -p gpu -t 1:00:00 --no-shell"),
            shell("srun --jobid=$ID make", 61),
            shell("scancel $ID"),
            shell("srun x", 9),
        ),
        [(61, 60)],
    ),
    "salloc through ssh": (
        matrix(
            shell('ssh login "salloc $OPTIONS"'),
            shell("ssh login srun make", 61),
            env={"OPTIONS": "--time=60 --no-shell"},
        ),
        [(61, 60)],
    ),
    "salloc around one command": (matrix(shell("salloc -t 10 make", 70), shell("upload", 30)), []),
    "salloc in a comment": (matrix(shell("# salloc -t 1\necho 'salloc -t 1 '"), shell("make", 30)), []),
    "a wrapper's argument": (
        matrix(
            shell("ci/slurm_allocate.sh \\\n  --slurm_job_timeout=${T} --slurm_job_id_file=a.id"),
            shell(WRAPPER.format("a.id"), 40),
            shell(WRAPPER.format("a.id"), 40),
            shell("upload", 40),
            env={"T": "01:00:00"},
        ),
        [(80, 60)],
    ),
    "a wrapper's variable": (
        matrix(
            shell("sudo -E -u ci ${WORKSPACE}/ci/get_slurm_allocation.sh"),
            shell("ci/on_node.sh", 70, always="ci/release_slurm.sh"),
            shell("upload", 40),
            env={"SLURM_JOB_TIMEOUT": "01:00:00"},
        ),
        [(70, 60)],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_exactly_the_allocations_that_are_too_short_are_reported(case):
    text, expected = CASES[case]
    assert overruns(text) == expected


def test_a_finding_names_the_allocation_and_the_variable_to_raise():
    text = matrix(shell("make"), allocate("${LIMIT}"), run(61), env={"LIMIT": 60})
    (finding,) = lint_matrix(text, "m.yaml")
    assert (finding.file, finding.line) == ("m.yaml", 4)
    assert "LIMIT on line 6" in finding.fix
    assert not lint_matrix(
        text.replace('  - {"name": "alloc', '  # sgate: ignore[time-budget]\n  - {"name": "alloc'), "m"
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (matrix(allocate(), run(45), run(45, enable="${FULL}")), "a parameter may turn off"),
        (matrix(allocate(args={"immediateTimeout": 3600}, timeout=30), run(5)), "the step's timeout is 30"),
        (
            matrix(allocate(args={"immediateTimeout": 7200}), run(5), timeout_minutes=90),
            "timeout_minutes is 90",
        ),
        (
            matrix(allocate(), run(30), run(20), timeout_minutes=49),
            "= 50 minutes, but timeout_minutes is 49",
        ),
    ],
)
def test_what_only_may_go_wrong_is_a_warning(text, words):
    (finding,) = lint_matrix(text, "m.yaml")
    assert (finding.rule, finding.severity) == ("time-budget", "warning")
    assert words in finding.message


def test_steps_may_fill_the_runs_timeout():
    assert lint_matrix(matrix(allocate(), run(30), run(20), timeout_minutes=50), "m.yaml") == []


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (
            matrix(run(containerSelector="{name: 'id'.execute()}"), **TWO_IMAGES),
            3,
            "not a map of plain values",
        ),
        (matrix(run(containerSelector="{name: '(g+)+x'}"), **TWO_IMAGES), 3, "repeats a group"),
        (matrix(run(containerSelector="{name: '['}"), **TWO_IMAGES), 3, "cannot be used"),
        (matrix(run(), matrix={"axes": {axis: list(range(30)) for axis in "abcdef"}}), 4, "10,000 branches"),
        (matrix("make"), 3, "must be a mapping"),
        ("job: demo\nsteps: [", 2, "Not valid YAML"),
    ],
)
def test_a_matrix_that_cannot_be_read_is_one_finding(text, line, words):
    (finding,) = lint_matrix(text, "m.yaml")
    assert (finding.rule, finding.line) == ("invalid", line)
    assert words in finding.message


def test_a_selector_may_repeat_a_plain_group():
    step = run(61, containerSelector="{name: 'gcc(-[at]san)*'}")
    (finding,) = lint_matrix(matrix(allocate(), step, runs_on_dockers=images("gcc-asan")), "m.yaml")
    assert finding.rule == "time-budget"


def test_a_matrix_is_told_from_a_pipeline():
    assert is_matrix("---\r\n  job: a\r\n  steps: []")
    assert is_matrix('{\n  "job": "a",\n  "steps": []\n}')
    assert not is_matrix("x-need:\n  job: build\nstages:\n  test:\n    steps: [make]")
    assert not is_matrix("steps: [make]")
