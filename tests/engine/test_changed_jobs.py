"""What `paths` may skip when a change touches a job and not its paths."""

import pytest

from sgate.engine.clusters import Clusters
from sgate.engine.plan.plan import Options, make_plan
from sgate.model.run import State
from sgate.site.settings import read_site_file
from sgate.store.store import Store

pytestmark = pytest.mark.slow

PIPELINE = """
env: {CC: gcc}
params: {SIZE: small}
defaults: {paths: [src], time: 5m}
stages:
  build: {run: make}
  unit: {needs: build, tests: {pytest: ., list: list.txt, waives: link.txt}}
  made: {tests: {pytest: ., list: {run: "python ./lists.py --fast"}}}
  cell: {matrix: {size: [1]}, run: 'echo ${{ matrix.size }}'}
"""
ALL = {"build", "unit", "made", "cell-1"}


@pytest.fixture
def project(project):
    project.write("sub/sgate.yml", PIPELINE)
    for name in ("list.txt", "waives.txt", "lists.py"):
        project.write(f"sub/{name}", "")
    (project.root / "sub/link.txt").symlink_to("waives.txt")
    project.commit()
    return project


def selected(project, path="sub", **options):
    store = Store()
    with Clusters(read_site_file(project.save_site()), store.home) as clusters:
        plan = make_plan(Options(project.root / path, base="main", **options), clusters, store)
    return {job.name for job in plan.jobs if job.state is State.PENDING}


@pytest.mark.parametrize(
    ("old", "new", "jobs"),
    [
        ("stages:", "# a comment\nstages:", set()),
        ("echo", "ech", {"cell-1"}),
        ("[1]", "[1, 2]", {"cell-2"}),
        ("run: make", "run: make all", {"build", "unit"}),
        ("gcc", "clang", ALL),
        ("small", "large", ALL),
        ("5m", "1m", ALL),
    ],
)
def test_a_changed_definition_runs(project, old, new, jobs):
    project.write("sub/sgate.yml", PIPELINE.replace(old, new))
    assert selected(project) == jobs


@pytest.mark.parametrize(
    ("file", "jobs"),
    [
        ("sub/list.txt", {"build", "unit"}),
        ("sub/waives.txt", {"build", "unit"}),
        ("sub/lists.py", {"made"}),
        ("list.txt", set()),
    ],
)
def test_a_changed_list_or_waives_file_runs_its_job(project, file, jobs):
    project.write(file, "test_new")
    assert selected(project) == jobs


def test_a_parameter_on_the_command_line_is_no_change(project):
    assert selected(project, params={"SIZE": "large"}) == set()


def test_a_base_without_a_readable_pipeline_skips_nothing(project):
    project.write("new.yml", PIPELINE)
    assert selected(project, "new.yml") == ALL
    project.write("new.yml", "stages: [")
    project.commit()
    project.write("new.yml", PIPELINE)
    assert selected(project, "new.yml") == ALL


def test_a_pipeline_behind_a_link_is_compared_too(project):
    (project.root / "sgate.yml").symlink_to("sub/sgate.yml")
    project.commit()
    project.write("sub/sgate.yml", PIPELINE.replace("echo", "ech"))
    assert selected(project, ".") == {"cell-1"}
