"""The linked content of a checkout's other commits, which a run asks for as it goes."""

import pytest

from sgate.bot.requests.mirror import Mirror
from sgate.forge.api import open_forge
from sgate.model.merge import Member
from sgate.model.site import RepoSettings
from sgate.protocol import steady
from sgate.protocol.blobs import Blobs
from sgate.source.linked.content import LinkedError
from sgate.source.snapshot.take import snapshot_commit
from sgate.source.trees import Tree
from tests.bot.linked.commits import ATTRIBUTES, Link, Sub

pytestmark = pytest.mark.slow


def test_the_base_has_its_own_content_after_a_restart_but_nothing_private_for_an_outsider(
    hosted, gitea, tmp_path, monkeypatch
):
    home, public, blobs = hosted.home, hosted.public.url, Blobs(tmp_path / "blobs")
    files = {**ATTRIBUTES, "waives.txt": Link("lib/../lib/test_it.sh"), "outside": Link("../../x")}
    secret = Sub(hosted.private.url, hosted.tip)
    base = home.commit(files | {"lib": Sub(public, hosted.old), "a.bin": home.upload("1\n"), "gone": secret})
    head = home.commit(files | {"lib": Sub(public, hosted.new), "a.bin": home.upload("2\n")}, base)
    home.push(f"{base}:refs/heads/stable", f"{head}:refs/heads/change")
    monkeypatch.setenv("FORGE_TOKEN", gitea.token("bot"))
    forge = open_forge(RepoSettings(home.name, "gitea", gitea.api_url, "FORGE_TOKEN"))

    def restarted():
        return Mirror(tmp_path / "state", home.name, forge, [hosted.private.name])

    checkout = restarted().merged("writer", "stable", [Member(1, head, False)], steady.now())
    checkout.fill_to_read()
    assert checkout.read(head, "waives.txt") is None
    assert not (tmp_path / "state/linked").exists()
    checkout.fill()
    mirror = restarted()
    tree = Tree(blobs, snapshot_commit(checkout.root, base, blobs, tmp_path / "digests").tree)
    texts = [tree.text(path) for path in ("lib/test_it.sh", "a.bin", "gone/weights.bin")]
    assert texts == ["true\n", "1\n", "private weights\n"]
    # So that a change to waives or to the pipeline is seen wherever the file lies.
    assert [checkout.read(at, "waives.txt") for at in (base, head)] == ["true\n", "false\n"]
    assert [checkout.read(base, path) for path in ("a.bin", "outside", "lib")] == ["1\n", None, None]

    checkout = mirror.merged("outsider", "stable", [Member(2, head, True)], steady.now(), limit_mb=1)
    checkout.fill()
    with pytest.raises(LinkedError, match=r"submodule gone .* an outsider's job"):
        snapshot_commit(checkout.root, base, blobs, tmp_path / "digests")
    forge.close()
