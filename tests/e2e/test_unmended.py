"""A test that failed, and then does not run."""

import pytest

TESTS = """
    import os, pathlib, pytest

    MODE = pathlib.Path(os.environ["MARKS"], "mode").read_text()
    if MODE == "module-skips":
        pytest.skip("no GPU", allow_module_level=True)

    @pytest.mark.parametrize("device", ["cpu"] if MODE == "vanishes" else ["cpu", "gpu"])
    def test_it(device):
        if device == "gpu" and MODE == "skips":
            pytest.skip("no GPU")
        assert device == "cpu" or MODE == "passes"
"""
SIGNATURE = """
    signatures:
    - id: share
      category: infra
      kind: share
      summary: The file server is down.
      pattern: 'OSError: the file server is rebooting'
      matches: ['OSError: the file server is rebooting']
"""
JOBS = {
    "tests": "tests: {pytest: .}",
    "junit": "run: pytest --junitxml=report.xml --continue-on-collection-errors, junit: report.xml",
}


def suite(project, job):
    project.write("test_gpu.py", TESTS)
    project.write("test_other.py", "def test_other(): pass")
    project.provide_pytest()
    project.pipeline(f"stages: {{unit: {{experiments: false, {JOBS[job]}}}}}")

    def run(mode, *flags, expect):
        (project.marks / "mode").write_text(mode)
        return (project.run(*flags, expect=expect).job("unit")["verdict"] or {}).get("kind")

    return run


@pytest.mark.parametrize("job", JOBS)
def test_it_stays_red_until_it_has_passed(on_local, job):
    run = suite(on_local, job)
    run("fails", expect=1)
    assert run("skips", expect=1) == "skipped-after-failure"
    assert run("module-skips", "--disable-reuse-test", expect=1) == "skipped-after-failure"
    run("passes", expect=0)
    run("skips", expect=0)


def test_a_commit_of_the_same_files_does_not_clear_it_and_a_change_does(on_local):
    run = suite(on_local, "tests")
    run("fails", expect=1)
    on_local.commit()
    assert run("vanishes", expect=1) == "skipped-after-failure"
    on_local.write("test_gpu.py", "")
    run("vanishes", expect=0)


def test_a_module_that_did_not_load_is_no_test_to_be_missed(on_local):
    run = suite(on_local, "junit")
    assert on_local.run(expect=1).job("unit")["tests"]["failed"] == ["test_gpu"]
    run("passes", expect=0)


def test_a_retry_that_skips_it_is_no_pass(on_local):
    on_local.write(
        "test_it.py",
        """
        import os, pathlib, pytest

        def test_other(): pass

        def test_download():
            tried = pathlib.Path(os.environ["MARKS"], "tried")
            if tried.exists():
                pytest.skip("offline")
            tried.touch()
            raise OSError("the file server is rebooting")
        """,
    )
    on_local.write(".sgate/signatures.yml", SIGNATURE)
    on_local.provide_pytest()
    on_local.pipeline("stages: {unit: {experiments: false, tests: {pytest: .}}}")
    job = on_local.run(expect=1).job("unit")
    assert (len(job["attempts"]), job["verdict"]["kind"]) == (2, "skipped-after-failure")


def test_a_stray_log_in_the_checkout_is_no_new_source(on_local):
    run = suite(on_local, "tests")
    on_local.commit()
    run("fails", expect=1)
    on_local.write("first.log", "Run 1 failed")
    assert run("skips", expect=1) == "skipped-after-failure"
    on_local.write("conftest.py", "")
    run("skips", expect=0)
