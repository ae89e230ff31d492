"""Which base a benchmark is compared with, and what happens when that base cannot be used."""

PIPELINE = """
stages:
  build:
    run: echo "$SGATE_JOB" >> "$MARKS/builds"; test "$(cat cost)" != broken; cp cost built; {after}
    artifacts: [built]
  copy:
    needs: build
    benchmark:
      run: |
        echo '[{{"name": "copy", "unit": "us", "value": '$(cat built)'}}]'
      format: json
  deploy:
    needs: copy
    run: "true"
"""


def commit(project, cost, after=""):
    project.pipeline(PIPELINE.format(after=after))
    project.write("cost", str(cost))
    project.commit()


def outcomes(run):
    return [each["outcome"] for each in run.job("copy")["benchmarks"]]


def test_a_pass_is_reused_only_against_the_same_base(on_local):
    for cost in (100, 130, 131):
        commit(on_local, cost)
    assert outcomes(on_local.run("--base", "HEAD~1")) == ["same"]
    again = on_local.run("--base", "HEAD~1", "--reuse-test")
    assert (again.states()["copy"], outcomes(again)) == ("reused", ["same"])

    run = on_local.run("--base", "HEAD~2", "--reuse-test", expect=1)
    verdict = run.job("copy")["verdict"]
    assert (verdict["category"], verdict["kind"]) == ("code", "slower")
    assert "copy" in verdict["evidence"][0]["text"]
    assert run.states() == {"build": "reused", "copy": "failed", "deploy": "skipped"}


def test_a_broken_base_is_an_error_until_a_run_of_its_own_has_failed(on_local):
    commit(on_local, "broken")
    on_local.git("checkout", "-q", "-b", "fix")
    commit(on_local, 100)
    job = on_local.run(expect=3).job("copy")
    assert (job["state"], job["attempts"]) == ("error", [])
    assert "the base does not build" in job["verdict"]["summary"]

    on_local.git("checkout", "-q", "main")
    on_local.run(expect=1)
    on_local.git("checkout", "-q", "fix")
    assert outcomes(on_local.run()) == ["new"]


def test_the_base_is_not_built_over_an_install(on_local):
    for cost in (100, 200):
        commit(on_local, cost, after='install built "$MARKS/program"')
    run = on_local.run("--base", "HEAD~1", expect=1)
    assert run.category("copy") == "config"
    assert on_local.mark("builds") == ["build"]


def test_a_file_that_both_builds_write_is_refused_even_when_they_are_reused(on_local):
    pipeline = PIPELINE.format(after='echo "$(<cost) " > "$MARKS/built"')
    on_local.pipeline(pipeline.replace("cat built", "cat $MARKS/built"))
    for cost in (100, 200):
        on_local.write("cost", str(cost))
        on_local.commit()
    for build in ("passed", "reused"):
        run = on_local.run("--base", "HEAD~1", expect=1)
        assert (run.states()["build"], run.category("copy")) == (build, "config")


def test_a_base_that_cannot_be_read_is_not_taken_for_one_without_the_benchmark(on_local):
    for cost in (100, 200):
        commit(on_local, cost, after='mv "$(<"$MARKS/git")" "$MARKS/moved"')
    (on_local.marks / "git").write_text(str(on_local.root / ".git"))
    assert "cannot be read" in on_local.run("--base", "HEAD~1", expect=3).job("copy")["verdict"]["summary"]


def test_both_builds_share_one_allocation(on_slurm):
    for cost in (100, 50):
        commit(on_slurm, cost)
    run = on_slurm.run("--base", "HEAD~1", "--stage-list", "copy")
    assert outcomes(run) == ["faster"]
    builds = [run.job("build"), *run["base_jobs"]]
    assert [job["name"] for job in builds] == ["build", "build@base"]
    assert len({job["attempts"][0]["slurm_job"] for job in builds}) == 1
