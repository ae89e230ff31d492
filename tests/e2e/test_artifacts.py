"""`sgate artifacts` and the pages' downloads."""

import io
import os
import re
import resource
import signal
import tarfile
from html import unescape

from tests.support.pages import serving
from tests.support.tools import wait_for

ODD = ["a b%20#?.json", "line\nbreak", "back\\x41slash", '"q";é.html', "\x1b]0;title\x07", "bad-\udcff"]
BUILD = f"""
import os
os.makedirs("out/bin"), os.makedirs("out/empty")
for name in {ODD!a}:
    open(f"out/{{name}}", "w").write("<script>")
for number in range(600):
    open(f"out/bin/{{number}}.o", "w").write("x" * number)
open("out/large", "wb").write(bytes(range(251)) * 40_000)
open("out/app", "w").write("app"), os.chmod("out/app", 0o4755)
os.symlink("app", "out/current"), os.symlink(os.environ["MARKS"], "out/outside")
"""
LARGE = bytes(range(251)) * 40_000


def built(project):
    project.write("build.py", BUILD)
    project.pipeline("stages:\n  build: {run: python3 build.py, artifacts: [out/]}")
    return project.sgate("run")


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_symlink() or path.is_file())
    return {
        str(path.relative_to(folder)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in paths
    }


def expected(project):
    return {
        **{f"out/{name}": b"<script>" for name in ODD},
        **{f"out/bin/{number}.o": b"x" * number for number in range(600)},
        "out/large": LARGE,
        "out/app": b"app",
        "out/current": "app",
        "out/outside": str(project.marks),
    }


def links_on(client, page):
    return [unescape(each) for each in re.findall(r'href="([^"]*/artifacts[^"]*)"', client.get(page).text)]


def test_over_ssh_they_are_fetched_and_a_silent_host_does_not_hold_up_their_list(over_ssh, tmp_path):
    ending, out = built(over_ssh).stdout, tmp_path / "new folder/out"
    assert "Artifacts of build (610 files, 10.2 MB): fetch them with `sgate artifacts 1 --to DIR`" in ending
    assert "Fetching 610 files, 10.2 MB" in over_ssh.sgate("artifacts", "--to", out).stderr
    assert files_in(out / "build") == expected(over_ssh)
    assert (out / "build/out/empty").is_dir()
    assert (out / "build/out/app").stat().st_mode & 0o7700 == 0o700
    assert not (out / "build/out/large").stat().st_mode & 0o111

    over_ssh.cluster["command"] = ["false"]
    del over_ssh.cluster["ssh"], over_ssh.cluster["ssh_config"]
    job = over_ssh.status().job("build")
    assert job["artifact_totals"] == {"count": 610, "size_bytes": 10_219_751, "removed": False}
    assert len(job["artifacts"]) == 100
    assert {"path": "out/current", "size_bytes": 0, "link": "app"} in job["artifacts"]
    assert "Cluster test does not answer" in over_ssh.sgate("artifacts", "--to", out, expect=3).stderr
    with serving(over_ssh) as client:
        assert "/runs/1/jobs/build/artifacts/out/app" in links_on(client, "/runs/1/jobs/build")
        silent = client.get("/runs/1/jobs/build/artifacts/out/app")
        assert (silent.status_code, "does not answer" in silent.text) == (503, True)


def test_a_fetch_loses_nothing_and_leaves_no_half_file(on_local, tmp_path):
    built(on_local)
    out, fetch = tmp_path / "out", ("artifacts", "build", "--to", tmp_path / "out")
    listed = on_local.sgate("artifacts").stdout
    assert len(listed.splitlines()) == 611
    assert "  out/\\x1b]0;title\\x07\n" in listed
    [row] = on_local.json(*fetch, "--path", "out/line\\x0abreak")["artifacts"]
    assert (row["job"], row["fetched_to"]) == ("build", f"{out}/out/line\nbreak")

    (out / "out/app").write_text("own")
    (out / "out/bin").symlink_to(on_local.marks)
    (out / "out/large").mkdir()
    assert "folders where files go: out/large" in on_local.sgate(*fetch, "--force", expect=2).stderr
    (out / "out/large").rmdir()
    before = files_in(out)
    assert "other contents in out/bin, out/app" in on_local.sgate(*fetch, expect=2).stderr
    assert files_in(out) == before

    def limit_sizes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5 << 20, 5 << 20))

    full = on_local.finish(on_local.start(*fetch, "--force", preexec_fn=limit_sizes), expect=3)
    assert f"Cannot write {out}/out/large: File too large" in full.stderr
    assert before != files_in(out)
    assert files_in(out).items() < expected(on_local).items()
    assert "Fetching 3 files, 10.0 MB" in on_local.sgate(*fetch).stderr
    assert files_in(out) == expected(on_local)
    assert not list(on_local.marks.iterdir())

    (out / "out/large").unlink()
    [blob] = (path for path in on_local.workdir.glob("blobs/??/*") if path.stat().st_size == len(LARGE))
    blob.chmod(0o600)
    blob.write_bytes(LARGE[::-1])
    assert "out/large is damaged" in on_local.sgate(*fetch, expect=3).stderr
    assert files_in(out).keys() == expected(on_local).keys() - {"out/large"}


def test_a_signal_removes_the_unfinished_file(on_local, tmp_path):
    # A gateway that passes on only so much of the answers, and then nothing.
    gateway = on_local.write("gateway", '"$@" | { stdbuf -o0 head -c "${MOST:-1G}"; cat >/dev/null; }')
    on_local.cluster["command"] = ["bash", str(gateway)]
    built(on_local)
    on_local.env["MOST"] = "9M"
    fetch = on_local.start("artifacts", "build", "--to", tmp_path / "out", "--path", "out/large")
    wait_for(lambda: any(path.stat().st_size for path in tmp_path.glob("out/out/.sgate-unfinished-*")))
    fetch.send_signal(signal.SIGTERM)
    assert "the same command fetches the rest" in on_local.finish(fetch, expect=130).stderr
    assert files_in(tmp_path / "out") == {}


def test_downloads_are_never_pages_and_gc_leaves_no_dead_link(on_local, tmp_path):
    built(on_local)
    job = "/runs/1/jobs/build"
    with serving(on_local) as client:
        assert links_on(client, "/runs/1") == [f"{job}/artifacts", f"{job}/artifacts.tar"]
        links = links_on(client, f"{job}/artifacts") + links_on(client, f"{job}/artifacts?page=2")
        files = [link for link in links if link.startswith(f"{job}/artifacts/")]
        assert len(files) == 608
        assert len(client.get(f"/api{job}/artifacts").json()["artifacts"]) == 610
        downloads = [client.get(link) for link in (*files, f"{job}/artifacts.tar") if "/bin/" not in link]
        assert sorted(each.content for each in downloads[:-1]) == [LARGE, *[b"<script>"] * 6, b"app"]
        for headers in (each.headers for each in downloads):
            assert headers["content-type"] == "application/octet-stream"
            assert headers["x-content-type-options"] == "nosniff"
            assert headers["content-security-policy"].startswith("sandbox;")
            disposition = r"attachment; filename=\"[\w.+-]+\"; filename\*=UTF-8''[\w.%~-]+"
            assert re.fullmatch(disposition, headers["content-disposition"], re.ASCII)
        with tarfile.open(fileobj=io.BytesIO(downloads[-1].content)) as archive:
            kept = {
                each.name.removeprefix("run-1-build/"): each.linkname or archive.extractfile(each).read()
                for each in archive
                if not each.isdir()
            }
            assert archive.getmember("run-1-build/out/app").mode == 0o755
        assert kept == expected(on_local)
        (on_local.marks / "private").write_text("private")
        for path in ("out/outside", "out/outside/private", "out/..%2F..%2Fspec.json", "out/bin", "a.json"):
            assert client.get(f"{job}/artifacts/{path}").status_code == 404
        stranger = {"X-Forwarded-For": "192.0.2.1"}
        refused = client.get(f"{job}/attempts/1/log.txt", headers=stranger).status_code
        assert client.get(files[0], headers=stranger).status_code == refused != 200

        on_local.sgate("gc", "--older-than", "0s")
        for page in ("/runs/1", job, files[0], f"{job}/artifacts.tar"):
            assert "sgate gc has removed the artifacts of run 1" in client.get(page).text
        assert links_on(client, "/runs/1") == links_on(client, job) == []
    assert "sgate gc has removed" in on_local.sgate("artifacts", "--to", tmp_path / "out", expect=2).stderr
    assert on_local.status().job("build")["artifacts"] == []


def test_a_retry_that_kept_nothing_points_to_the_failures_files(on_local):
    on_local.pipeline("""
        stages:
          ring:
            run: |
              test $SGATE_ATTEMPT = 2 && exit
              touch core; echo "curl: (6) Could not resolve host: example.org"; exit 1
            artifacts: ["core*"]
    """)
    on_local.run()
    assert on_local.sgate("artifacts").stdout.endswith("kept: `sgate artifacts 1 ring --attempt 1`.\n")


def test_failed_sharded_and_reused_jobs_of_two_clusters(on_local, tmp_path):
    on_local.site["clusters"]["other"] = on_local.cluster | {"workdir": str(tmp_path / "other")}
    on_local.provide_pytest()
    on_local.pipeline(
        """
        fail_fast: false
        defaults: {experiments: false}
        stages:
          build:
            matrix: {cc: [gcc, clang]}
            run: echo ${{ matrix.cc }} > app
            artifacts: [app]
          quiet: {run: "true", artifacts: ["core.*"]}
          crash:
            cluster: other
            run: echo dump > core.7; exit 1
            artifacts: ["core.*"]
          test:
            run: touch started-$SGATE_ATTEMPT; exit 1
            tests: {pytest: ., shards: 2}
            artifacts: ["started-*"]
        """
    )
    on_local.commit()
    on_local.run(expect=1)
    run = on_local.run("--reuse-test", expect=1)
    assert run.job("build-gcc")["state"] == "reused"
    assert run.job("build-gcc")["artifacts"] == [{"path": "app", "size_bytes": 4, "link": None}]
    assert (run.job("quiet")["artifacts"], run.job("quiet")["artifact_totals"]) == ([], None)
    on_local.sgate("artifacts", "--to", tmp_path / "all")
    assert files_in(tmp_path / "all") == {
        "build-gcc/app": b"gcc\n",
        "build-clang/app": b"clang\n",
        "crash/core.7": b"dump\n",
        "test/started-1": b"",
        "test/started-2": b"",
    }
    assert [row["path"] for row in on_local.json("artifacts", "test", "--attempt", 2)["artifacts"]] == [
        "started-2"
    ]
    assert "--attempt 1" not in on_local.sgate("artifacts", "quiet").stdout
    (tmp_path / "other/blobs").rename(tmp_path / "moved")
    partly = on_local.sgate("artifacts", "--to", tmp_path / "some", expect=3)
    assert "artifacts of crash cannot be read: they are no longer in the work directory" in partly.stderr
    assert len(files_in(tmp_path / "some")) == 4
