"""A job has a hand in the list of its artifacts, so a fetch trusts none of it."""

import pytest

from sgate.engine.clusters import Clusters
from sgate.model.run import JobRun
from sgate.model.site import ClusterSettings, Site
from sgate.pipeline.load import parse_pipeline
from sgate.protocol.blobs import FILE, LINK, Blobs, TreeEntry
from sgate.store.home import Home
from sgate.tools.artifacts.reader import ArtifactReader, ArtifactsLost


def paths_read(tmp_path, *entries):
    blobs = Blobs(tmp_path / "work/blobs")
    digest = blobs.add_bytes(b"text")
    tree = blobs.add_tree(TreeEntry(path, kind, 0o644, content or digest) for path, kind, content in entries)
    site = Site(clusters={"here": ClusterSettings("here", "local", workdir=str(tmp_path / "work"))})
    [job] = parse_pipeline("stages: {build: {run: make}}", "sgate.yml").jobs
    with Clusters(site, Home(tmp_path / "home")) as clusters:
        return [
            each.path for each in ArtifactReader(clusters, JobRun(job, "here"), {"shard-1": tree}).files()
        ]


def test_a_sound_list_is_read(tmp_path):
    assert paths_read(tmp_path, ("..a", FILE, ""), ("b/c", LINK, "..")) == ["shard-1/..a", "shard-1/b/c"]


@pytest.mark.parametrize(
    "entries",
    [
        [("../../a", FILE, "")],
        [("/a", FILE, "")],
        [("a\0", FILE, "")],
        [("a", LINK, ".."), ("a/b", FILE, "")],
        [("a", LINK, ".."), ("a", FILE, "")],
        [("a", FILE, "no digest")],
        [("a", LINK, "\ud800")],
    ],
)
def test_a_list_that_leads_elsewhere_is_refused(tmp_path, entries):
    with pytest.raises(ArtifactsLost, match="damaged"):
        paths_read(tmp_path, *entries)
