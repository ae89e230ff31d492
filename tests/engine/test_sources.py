"""Any revision gives its files, its job definitions and its set-ups in one way."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from sgate.engine.loop.sources import Sources
from sgate.engine.loop.state import RunState
from sgate.model.job import Job
from sgate.model.run import JobRun, Run
from sgate.protocol.blobs import Blobs
from sgate.protocol.work import Work
from sgate.source.snapshot.take import take_snapshot
from sgate.source.trees import Tree
from sgate.store.home import Home
from sgate.store.store import Store
from tests.source.repos import commit, git, new_repository, write

PIPELINE = "name: ci\nstages:\n  old:\n    run: 'true'\n"


@pytest.fixture
def world(tmp_path):
    root = new_repository(tmp_path / "repo", {"lib": "first"})
    first, second = git(root, "rev-parse", "HEAD"), commit(root, {"lib": "second", "sgate.yml": PIPELINE})
    write(root, {"lib": "edited"})
    with closing(Store(Home(tmp_path / "home"))) as store:
        blobs = Blobs(store.home.work.blobs)
        run = Run("ci", str(root / "sgate.yml"), take_snapshot(root, blobs, store.home.digests), 0)
        run = store.runs.add(run, [JobRun(Job("new", "new", Work()), "local")])
        sources = Sources(SimpleNamespace(store=store, state=RunState(store, run.id), notify=pytest.fail))
        yield SimpleNamespace(run=run, sources=sources, blobs=blobs, first=first, second=second)


def test_each_revision_has_its_own_files_and_jobs(world):
    own = world.run.revision
    for revision, text, name in (
        (own, "edited", "new"),
        (own.at(world.second), "second", "old"),
        (own.at(world.first), "first", "new"),
    ):
        source = world.sources.of(revision)
        assert list(source.definitions) == [name]
        setup = source.set_up(source.definitions[name])
        assert (Tree(world.blobs, setup.source).text("lib"), setup.commit) == (text, revision.tested)


def test_a_missing_pipeline_file_shows_before_the_jobs_are_read(world):
    own = world.run.revision
    revisions = (own, own.at(world.second), own.at(world.first))
    assert [world.sources.of(revision).has_pipeline for revision in revisions] == [True, True, False]


def test_a_job_that_builds_a_base_never_gets_the_runs_own_files(world):
    definition, run = Job("j", "j", Work()), world.run
    builder = run.revision_of(JobRun(definition, "c", for_base=True, base_commit=world.second))
    compared = run.revision_of(JobRun(definition, "c", base_commit=world.second))
    assert (builder.tested, builder.snapshot, builder.dirty) == (world.second, None, False)
    assert (compared.base, compared.dirty) == (world.second, True)
    assert world.sources.of(compared) is world.sources.of(run.revision)
    assert world.sources.of(builder) is not world.sources.of(run.revision)
