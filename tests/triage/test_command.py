import json
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

FAILURE = "/ci/work/src/ring.c:2:1: error: unknown type name 'sizet'\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "job.log").write_text(FAILURE)
    return tmp_path


def sgate(*arguments, stdin=""):
    command = [sys.executable, "-m", "sgate", "triage", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True)


def verdicts(*arguments, stdin=""):
    return [json.loads(line) for line in sgate("--json", *arguments, stdin=stdin).stdout.splitlines()]


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout.strip()


def commit(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    git("add", str(path))
    git("commit", "-m", "Change it")
    return git("rev-parse", "HEAD")


def test_each_log_gets_a_line_in_order():
    found = verdicts("job.log", "gone.log", "-", stdin="fine\n")
    assert [(each["log"], each["category"], each["kind"]) for each in found] == [
        ("job.log", "code", "compile"),
        ("gone.log", "unknown", "unreadable"),
        ("-", "none", "none"),
    ]


def test_reading_a_failed_log_is_a_success():
    done = sgate("--markdown", "job.log")
    assert (done.returncode, done.stdout[:9]) == (0, "**TL;DR**")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ([], "Give either logs"),
        (["gone.log"], "gone.log: the log cannot be read"),
        (["job.log", "--baseline", "gone.log"], "gone.log: the baseline cannot be read"),
        (["job.log", "--repo", "gone"], "not in a git repository"),
    ],
)
def test_bad_input_exits_with_2(arguments, problem):
    done = sgate(*arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert problem in done.stderr


def test_a_baseline_discounts_what_passing_logs_hold_too(folder):
    (folder / "good.log").write_text("ValueError: no cache at 0x12\n")
    log = "ValueError: no cache at 0x98\nKeyError: 'owl'\n"
    assert verdicts("-", stdin=log)[0]["evidence"][0]["line"] == 1
    assert verdicts("-", "--baseline", "good.log", stdin=log)[0]["evidence"][0]["line"] == 2


def test_a_junit_report_names_the_failed_tests(folder):
    (folder / "r.xml").write_text(
        '<testsuite><testcase classname="a" name="b"><failure/></testcase></testsuite>'
    )
    (verdict,) = verdicts("-", "--junit", "r.xml", stdin="running\n")
    assert (verdict["category"], verdict["failed_tests"]) == ("code", ["a.b"])


def test_a_junit_report_does_not_hide_a_missing_log(folder):
    (folder / "r.xml").write_text('<testsuite><testcase name="b"><failure/></testcase></testsuite>')
    assert "cannot be read" in sgate("gone.log", "--junit", "r.xml").stderr


def test_a_closed_standard_input_is_bad_input():
    done = subprocess.run(["bash", "-c", '"$0" -m sgate triage - <&-', sys.executable], capture_output=True)
    assert (done.returncode, b"is closed" in done.stderr) == (2, True)


def test_a_repositorys_signatures_apply(folder):
    (folder / ".sgate").mkdir()
    (folder / ".sgate/signatures.yml").write_text(
        "signatures: [{id: a, pattern: type name, category: config}]"
    )
    assert verdicts("job.log")[0]["category"] == "config"


def test_the_commit_that_wrote_the_line_is_implicated(folder):
    git("init", "-b", "main")
    commit(folder / "src/ring.c", "int a;\n")
    commit(folder / "old/ring.c", "int a;\n")
    git("switch", "-c", "change")
    culprit = commit(folder / "src/ring.c", "int a;\nsizet b;\n")
    commit(folder / "src/ring.c", "int a;\nsizet b;\nint c;\n")
    (verdict,) = verdicts("job.log", "--repo", ".", "--base", "main")
    assert (verdict["file"], verdict["touched"], verdict["commit"]) == ("src/ring.c:2", True, culprit)


def test_a_file_that_the_change_leaves_alone_implicates_no_commit(folder):
    git("init", "-b", "main")
    commit(folder / "src/ring.c", "int a;\nsizet b;\n")
    git("switch", "-c", "change")
    commit(folder / "docs/ring.md", "Rings\n")
    (verdict,) = verdicts("job.log", "--base", "main")
    assert (verdict["file"], verdict["touched"], verdict["commit"]) == ("src/ring.c:2", False, None)
