import json
import subprocess
import sys


def verdict_on_job(lab, folder, script, *arguments):
    files = ["--output", str(folder / "out"), "--error", str(folder / "err")]
    job = lab.run_as_user("sbatch", "--parsable", "--wait", *files, "--wrap", script, check=False)
    command = [sys.executable, "-m", "sgate", "triage", "--json", "--job", job, *arguments]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)


def test_an_excuse_in_the_errors_does_not_cover_a_failed_test_in_the_output(lab, tmp_path):
    script = """
        echo 'FAILED test_a.py::test_sum - assert 1 == 2'
        echo 'ssh: connect to host mirror port 22: Connection refused' >&2; exit 1
    """
    assert verdict_on_job(lab, tmp_path, script)["category"] == "code"


def test_a_baseline_and_a_report_apply_to_a_job(lab, tmp_path):
    baseline, report = tmp_path / "good.log", tmp_path / "report.xml"
    baseline.write_text("ValueError: no cache\n")
    report.write_text('<testsuite><testcase name="sum"><failure/></testcase></testsuite>')
    script = "echo 'ValueError: no cache'; echo 'KeyError: 3'; exit 1"
    verdict = verdict_on_job(lab, tmp_path, script, "--baseline", baseline, "--junit", report)
    assert (verdict["evidence"][0]["line"], verdict["failed_tests"]) == (2, ["sum"])


def test_a_job_that_printed_nothing_still_gives_its_exit_code(lab, tmp_path):
    assert "exit code 3" in verdict_on_job(lab, tmp_path, "exit 3")["summary"]
