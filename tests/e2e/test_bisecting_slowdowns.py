"""`sgate bisect` on a job with a benchmark, as it is typed."""

from tests.support.pages import serving
from tests.support.project import read_until

PIPELINE = """
    stages:
      build:
        run: echo $SGATE_COMMIT >> $MARKS/builds; grep -x '[0-9a-z]*' cost > built
        artifacts: [built]
      perf:
        needs: build
        benchmark:
          run: |
            echo '[{{"name": "copy<4k>", "unit": "us", "value": '$(<built).$((RANDOM % 10))'}}]'
          format: json
          threshold: {threshold}
"""


def history(project, *costs):
    """A commit for each cost. The last raises the threshold, which must not hide a loss."""
    for number, cost in enumerate(costs, 1):
        project.pipeline(PIPELINE.format(threshold="50%" if number == len(costs) else "5%"))
        project.write("cost", str(cost))
        project.commit(f"Cost {cost}")
    return project.git("rev-list", "--reverse", "HEAD").split()


def test_a_slowdown_is_found_across_a_kill_and_a_commit_that_does_not_build(on_local):
    commits = history(on_local, 100, 102, "BROKEN", 102, 122)
    process = on_local.start("bisect", "--good", commits[0], "--bad", "main")
    read_until(process, "narrowing the range")
    process.kill()
    process.communicate()

    result = on_local.json("resume")
    assert (result["outcome"], result["culprit"], result["tests"]) == ("culprit", commits[4], ["copy<4k>"])
    assert 1.18 < result["benchmarks"][0]["ratio"] < 1.21
    first, *_, last = result["probes"]
    assert (first["base"], last["base"], last["benchmarks"][0]["outcome"]) == (
        commits[0],
        commits[3],
        "slower",
    )
    assert [each["commit"] for each in result["probes"] if each["passed_over"]] == [commits[2]]
    assert len(on_local.mark("builds")) == len(set(on_local.mark("builds")))
    with serving(on_local) as client:
        page = client.get("/runs/1").text
    assert "slows copy&lt;4k&gt; by" in page and f"worse against {commits[3][:10]}" in page


def test_output_that_cannot_be_read_is_bisected_as_a_failure(on_local):
    commits = history(on_local, 100, "nan")
    result = on_local.json("bisect", "--good", commits[0], "--bad", "main")
    assert (result["culprit"], result["benchmarks"]) == (commits[1], [])
