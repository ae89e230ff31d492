import json
import os

import pytest

from sgate.host import cleanup
from sgate.protocol.blobs import FILE, Blobs, TreeEntry
from sgate.protocol.layout import WorkDir


@pytest.mark.parametrize("result", ["[1]", '{"artifacts": 5}', '{"artifacts": [1]}', '{"artifacts": "JUNK"}'])
def test_one_jobs_damaged_result_does_not_stop_gc(tmp_path, result):
    workdir = WorkDir(tmp_path)
    blobs = Blobs(workdir.blobs)
    needed, junk = blobs.add_bytes(b"needed"), blobs.add_bytes(b"no tree")
    unused, tree = blobs.add_bytes(b"unused"), blobs.add_tree([TreeEntry("a", FILE, 0o644, needed)])
    for job, text in (("bad", result.replace("JUNK", junk)), ("good", json.dumps({"artifacts": tree}))):
        folder = workdir.attempt("1-live", job, 1)
        folder.root.mkdir(parents=True)
        folder.result.write_text(text)
    for digest in (needed, unused, tree):
        os.utime(blobs.path(digest), (0, 0))
    cleanup.remove_runs(workdir, [], dry_run=False)
    assert [blobs.path(digest).exists() for digest in (needed, tree, unused)] == [True, True, False]
