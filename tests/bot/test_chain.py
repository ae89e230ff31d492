"""Checkouts that hold merges, with real git."""

import time
from types import SimpleNamespace

import pytest

from sgate.bot.requests.mirror import Mirror
from sgate.bot.requests.size_limits import TooLarge
from sgate.model.merge import Conflict, Member
from tests.bot.test_weakening import PIPELINE, edited, weakenings_of
from tests.support.forges import Clone, git

pytestmark = pytest.mark.slow


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path / "forge")


def mirror_of(clone, name="state"):
    forge = SimpleNamespace(git_url=clone.dir.as_uri, git_environment=dict)
    return Mirror(clone.dir.parent / name, "acme/demo", forge)


def on_main(clone, files):
    git(clone.dir, "update-ref", "refs/heads/main", tip := clone.commit("main", files))
    return tip


def test_a_chain_tells_who_conflicts_with_what_and_who_tests_less(clone):
    on_main(clone, {"sgate.yml": PIPELINE, "waives.txt": "", "list.txt": "", "a": "0\n", "b": "0\n"})
    changes = [{"a": "1\n"}, edited("  slow: {run: make}\n", ""), {"a": "3\n"}, {"b": "4\n"}, {"c": "5\n"}]
    members = [Member(pull, clone.commit(f"b{pull}", files)) for pull, files in enumerate(changes)]
    tip = on_main(clone, {"b": "main\n", "sgate.yml": PIPELINE + "  later: {run: x}\n"})
    checkout = mirror_of(clone).merged("key", "main", members, time.time())
    assert checkout.conflicts == (Conflict(members[2], ("a",), (members[0],)), Conflict(members[3], ("b",)))
    first, second, last = checkout.merges
    assert (first.base, second.base, last.base) == (tip, first.commit, second.commit)
    checkout.fill()
    assert [(checkout.root / name).read_text() for name in "abc"] == ["1\n", "main\n", "5\n"]
    assert git(checkout.root, "write-tree") == last.tree
    found = [weakenings_of(checkout, merge) for merge in checkout.merges]
    assert found == [(), ("removes the job: slow",), ()]
    checkout.of(first).fill()
    assert not (checkout.root / "c").exists()

    on_main(clone, {"d": "later\n"})
    elsewhere = mirror_of(clone, "other").merged("key", "main", members, time.time(), tip)
    assert (elsewhere.merges, elsewhere.revision) == (checkout.merges, checkout.revision)
    assert git(elsewhere.root, "rev-parse", elsewhere.base_ref) == tip


def test_an_outsiders_merge_is_measured_against_the_tip(clone):
    on_main(clone, {"large": "x" * (3 << 20), **{f"empty/{number}": "" for number in range(800)}})
    # The head is no larger than its start, but only by taking away what the tip has dropped too.
    dropped = dict.fromkeys(f"empty/{number}" for number in range(800))
    head = clone.commit("change", {**dropped, "copy": "x" * (3 << 20)})
    on_main(clone, dropped)
    mirror = mirror_of(clone)
    mirror.checkout("key", head, "main", 1, time.time(), 2)
    with pytest.raises(TooLarge, match=head[:10]):
        mirror.merged("key", "main", [Member(1, head, outsider=True)], time.time(), "", 2)
    assert not mirror.root_of("key").exists()
