"""What a pull request's checkout tells of it, with real git."""

import time
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sgate.bot.requests.fetch import CannotFetch
from sgate.bot.requests.mirror import Mirror
from sgate.bot.requests.plan import check_files
from sgate.bot.requests.weakening import weakenings
from sgate.engine.clusters import Clusters
from sgate.engine.plan.plan import Options, make_plan
from sgate.model.errors import InputError
from sgate.model.job import Pause
from sgate.model.merge import Member
from sgate.model.revision import Revision
from sgate.model.trigger import Trigger
from sgate.site.load import load_site
from sgate.store.store import Store
from tests.support.forges import Clone, git

pytestmark = pytest.mark.slow

PIPELINE = """\
schedules: {nightly: {cron: 0 2 * * *}, weekly: "@weekly"}
stages:
  long: {run: sleep, when: [nightly, weekly]}
  unit: {tests: {pytest: tests, waives: waives.txt}, flaky: fail}
  slow: {run: make}
  down: {run: x}
  sanity: {run: check, when: manual}
  docs: {run: render, needs: sanity, paths: [sgate.yml, docs, "!*.png"]}
  soak: {run: loop, when: post-merge, benchmark: {run: bench, format: json}}
  build: {run: make, artifacts: out/}
  gpu: {needs: build, gpus: 2, tests: {gtest: out/test, list: list.txt}, junit: a.xml, experiments: false}
"""
WAIVES = "a.py::old SKIP (known)\n"


@pytest.fixture
def change(tmp_path):
    """Checks out a change to main. A path in `links` becomes a symbolic link."""
    clone = Clone(tmp_path / "forge")
    lists = {"waives.txt": WAIVES, "spare.txt": "b.py SKIP\n", "list.txt": "A.*\nB.*\n"}
    clone.commit("main", {"sgate.yml": PIPELINE, **lists})
    forge = SimpleNamespace(git_url=lambda: clone.dir.as_uri(), git_environment=dict)
    mirror = Mirror(tmp_path / "state", "acme/demo", forge)

    def checked_out(files=None, links=None, commit=None, message=""):
        clone.message = message
        clone.commit("change", files or {})
        clone.message = ""
        for path, target in (links or {}).items():
            (clone.dir / path).unlink(missing_ok=True)
            (clone.dir / path).symlink_to(target)
        checkout = mirror.merged(
            "key", "main", [Member(1, commit or clone.commit("change", {}))], time.time()
        )
        checkout.fill()
        return checkout

    return checked_out


def edited(old, new):
    return {"sgate.yml": PIPELINE.replace(old, new, 1)}


@pytest.mark.parametrize(
    ("files", "links", "found"),
    [
        ({"sgate.yml": PIPELINE + "  more: {tests: {pytest: more, waives: waives.txt}}\n"}, {}, None),
        ({"waives.txt": "# Reworded.\na.py::old SKIP (bug 12)\n"}, {}, None),
        (edited(', "!*.png"', ", README.md"), {}, None),
        (edited(', paths: [sgate.yml, docs, "!*.png"]', ""), {}, None),
        (edited("run: make", "run: make, paths: [sgate.yml]"), {}, "narrows the paths of the job: slow"),
        (edited(" docs, ", " "), {}, "narrows the paths of the job: docs"),
        (edited('"!*.png"', '"!*.png", "!*.md"'), {}, "narrows the paths of the job: docs"),
        (edited("needs: sanity, ", ""), {}, "stops running the job: sanity"),
        (edited("run: check", "run: check, needs: down"), {}, "stops running the job: sanity"),
        (edited("gpus: 2", "gpus: 1, cpus: 4, memory: 8G, time: 2h, partition: b, retries: 0"), {}, None),
        (edited("run: make", "steps: [{name: all, run: make, timeout: 5m}], artifacts: logs/"), {}, None),
        (edited("pytest: tests", "pytest: tests, shards: 4"), {}, None),
        ({"list.txt": "B.* TIMEOUT (5)\nA.*\nC.* ISOLATION\n"}, {}, None),
        ({"list.txt": "A.*\n# B.*\n"}, {}, "drops or isolates listed tests of the job: gpu"),
        ({"list.txt": "A.*\nB.* ISOLATION\n"}, {}, "drops or isolates listed tests of the job: gpu"),
        ({}, {"list.txt": "../elsewhere"}, "drops or isolates listed tests of the job: gpu"),
        (edited("gpus: 2, ", ""), {}, "takes all GPUs from the job: gpu"),
        (edited("run: make", "run: make, setup: 'make() { :; }'"), {}, "changes the setup of the job: slow"),
        (edited("post-merge", "manual"), {}, "stops running the job: soak"),
        (edited("post-merge", "nightly"), {}, "stops running the job: soak"),
        (edited("[nightly, weekly]", "post-merge"), {}, None),
        (edited("[nightly, weekly]", "weekly"), {}, "no longer schedules the job: long"),
        (edited("0 2 * * *", "0 2 1 * *"), {}, "changes the schedule: nightly"),
        (
            {"sgate.yml": PIPELINE.replace("weekly:", "w:").replace("weekly]", "w]")},
            {},
            "removes the schedule: weekly",
        ),
        (edited(", flaky: fail", ""), {}, "lets flaky failures pass in the job: unit"),
        (
            edited("tests: {pytest: tests, waives: waives.txt}", "run: x"),
            {},
            "removes the tests of the job: unit",
        ),
        (edited("run: make", "run: make, needs: down"), {}, "stops running the job: slow"),
        (edited("run: make", "run: make, allow_failure: yes"), {}, "allows the failure of the job: slow"),
        ({"sgate.yml": PIPELINE + "  more: {run: x, allow_failure: true}\n"}, {}, None),
        (edited("slow", "slower"), {}, "removes the job: slow"),
        (edited("run: make", "run: make, when: manual"), {}, "stops running the job: slow"),
        (edited("run: make", "run: make, paths: [nowhere]"), {}, "stops running the job: slow"),
        ({"waives.txt": WAIVES + "a.py::new SKIP\n"}, {}, "adds the waive: a.py::new"),
        (edited("waives.txt", "spare.txt"), {}, "adds the waive: b.py"),
        ({}, {"waives.txt": "spare.txt"}, "adds the waive: b.py"),
        ({}, {"waives.txt": "../elsewhere"}, "adds waives that cannot be read beforehand: waives.txt"),
    ],
)
def test_ways_to_test_less(change, files, links, found):
    assert weakenings_of(change(files, links)) == ((found,) if found else ())


def test_a_commit_that_accepts_a_benchmarks_numbers_counts(change):
    assert weakenings_of(change(message='Revert "Accept-Benchmark: soak"\n\nAccept-Benchmark: unit')) == ()
    found = weakenings_of(change(message="Tidy up\n\naccept-benchmark: *"))
    assert found == ("has a commit with Accept-Benchmark for the job: soak",)


def weakenings_of(checkout, merge=None):
    store = Store()
    store.pauses.add(Pause("down", "new driver", "lab-team", time.time() + 3600))
    options = Options(checkout.root / "sgate.yml", "local", base=checkout.base_ref)
    with Clusters(load_site(), store.home) as clusters:
        return weakenings(checkout, "sgate.yml", make_plan(options, clusters, store), merge)


@pytest.mark.parametrize(
    ("old", "new", "key", "job"),
    [
        ("run: make", "run: make || true", "steps", "slow"),
        ("run: make", "steps: [rm Makefile, make]", "steps", "slow"),
        ("run: make", "steps: [{run: make, env: {MAKEFLAGS: -i}}]", "steps", "slow"),
        ("run: make", "run: make, env: {MAKEFLAGS: -i}", "variables", "slow"),
        ("run: make", "run: make, image: other", "image", "slow"),
        ("run: make", "run: make, services: {quiet: {run: rm Makefile}}", "services", "slow"),
        ("run: make", "run: make, needs: build", "needs", "slow"),
        ("pytest: tests", "pytest: tests -k easy", "tests", "unit"),
        ("list.txt", "spare.txt", "tests", "gpu"),
        ("junit: a.xml, ", "", "junit", "gpu"),
        (", experiments: false", "", "experiments", "gpu"),
        ("artifacts: out/", "artifacts: [out/, list.txt]", "artifacts", "build"),
    ],
)
def test_a_change_to_what_a_job_does_counts(change, old, new, key, job):
    assert weakenings_of(change(edited(old, new))) == (f"changes the {key} of the job: {job}",)


@pytest.mark.parametrize("top", ["env: {A: b}", "params: {A: b}", "defaults: {env: {A: b}}"])
def test_so_does_one_for_all_jobs(change, top):
    assert "changes the variables of the job: unit" in weakenings_of(change({"sgate.yml": PIPELINE + top}))


def test_a_change_that_the_base_branch_has_too_is_free(change, tmp_path):
    forge = tmp_path / "forge"
    head = change(edited("run: make", "run: make all")).revision.head
    git(forge, "checkout", "-q", "main")
    git(forge, "checkout", head, "sgate.yml")
    git(forge, "commit", "-qm", "the same")
    source = SimpleNamespace(git_url=forge.as_uri, git_environment=dict)
    checkout = Mirror(tmp_path / "later", "acme/demo", source).merged(
        "key", "main", [Member(1, head)], time.time()
    )
    checkout.fill()
    assert weakenings_of(checkout) == ()


@pytest.mark.parametrize("link", ["sgate.yml", ".sgate"])
def test_a_link_out_of_the_repository_is_not_followed(change, tmp_path, link):
    (tmp_path / "private").write_text(PIPELINE)
    checkout = change(links={link: tmp_path / "private"})
    assert checkout.read(checkout.revision.tested, link) is None
    with pytest.raises(InputError, match="leads out of the repository"):
        check_files(checkout, "sgate.yml")


def test_files_come_from_the_tested_commit_and_the_run_is_for_the_head(change, tmp_path):
    checkout = change({"waives.txt": WAIVES + "a.py::new SKIP\n"})
    tested, main = checkout.revision.head, git(tmp_path / "forge", "rev-parse", "main").strip()
    assert checkout.revision == Revision(tested, tested, main)

    merged = replace(checkout, revision=Revision("1" * 40, tested, main))
    (merged.repository.git_dir / "sgate-filled").unlink()
    merged.fill()
    assert weakenings_of(merged) == ("adds the waive: a.py::new",)
    assert merged.options("sgate.yml", Trigger()).head == "1" * 40


def test_a_commit_that_is_gone_cannot_be_fetched(change):
    with pytest.raises(CannotFetch):
        change(commit="1" * 40)


def test_a_deleted_base_branch_does_not_block_one_below_its_name(tmp_path):
    clone = Clone(tmp_path / "forge")
    forge = SimpleNamespace(git_url=lambda: clone.dir.as_uri(), git_environment=dict)
    mirror, head = Mirror(tmp_path / "state", "acme/demo", forge), clone.commit("main", {})
    for branch in ("release", "release/1"):
        git(clone.dir, "branch", "-m", branch)
        assert mirror.checkout("key", head, branch, 1, time.time()).revision.base == head
