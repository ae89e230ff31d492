import pytest

from sgate.protocol.file_times import FileTimes
from sgate.protocol.result import Cause
from sgate.protocol.spec import Input, Private
from sgate.runner.workspace.artifacts import find, store
from tests.support.attempts import work
from tests.support.tools import require

PROJECT = {
    "lib.c": "int answer(void) { return 42; }",
    "main.c": '#include <stdio.h>\nint answer(void);\nint main(void) { printf("%d\\n", answer()); }',
    "Makefile": "out/main: main.c out/libanswer.so\n\tcc -o $@ $< -Lout -lanswer '-Wl,-rpath,$(CURDIR)/out'\n"
    'out/libanswer.so: lib.c\n\tmkdir -p out; cc -shared -fPIC -o $@.1 $<; ln -s "$(CURDIR)/$@.1" $@\n',
}


def test_a_build_works_elsewhere_and_is_not_rebuilt(attempts):
    require("cc", "make")
    build = attempts.run(work("make", artifacts=("out/",)), files=PROJECT)
    assert not build.folder.workspace.exists()

    need = Input("build", build.result.artifacts, built_in=build.result.workspace)
    test = attempts.run(work("make --question; out/main"), files=PROJECT, inputs=(need,))
    assert (test.failure, test.printed("s1")) == (None, ["42"])


@pytest.mark.parametrize(
    ("pattern", "files"),
    [
        ("*.so", {"top.so"}),
        ("**/*.so", {"top.so", "a/.libs/deep.so"}),
        ("./a/", {"a/.libs/deep.so", "a/x[1].txt"}),
        ("a/**", {"a/.libs/deep.so", "a/x[1].txt"}),
        ("a/x[1].txt", {"a/x[1].txt"}),
        ("link", {"link"}),
        ("link/", {"link/.libs/deep.so", "link/x[1].txt"}),
        (".", {"top.so", "a/.libs/deep.so", "a/x[1].txt", "link"}),
    ],
)
def test_what_a_glob_keeps(attempts, tmp_path, pattern, files):
    root = tmp_path / "workspace"
    for name in ("top.so", "a/.libs/deep.so", "a/x[1].txt", ".git/packed.so"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / "link").symlink_to("a")
    names, unmatched = find(root, [pattern])
    tree = store(attempts.blobs, root, str(root), names, FileTimes(), {})
    assert not unmatched
    assert {entry.path for entry in attempts.blobs.read_tree(tree) if entry.kind != "folder"} == files


def test_a_missing_path_fails_only_a_passing_job(attempts):
    failure = attempts.run(work("touch a", artifacts=("a", "instal/"))).failure
    assert failure.cause is Cause.CONFIG and "instal/" in failure.message
    failed = attempts.run(work("false", artifacts=("instal/",)))
    assert failed.failure.cause is Cause.EXIT and "instal/" not in failed.log


def test_a_wildcard_without_a_match_is_a_warning(attempts):
    attempt = attempts.run(work("true", artifacts=("core.*",)))
    assert attempt.failure is None and "warning: nothing matches core.*" in attempt.log


def test_a_file_named_after_a_secret_is_not_kept(attempts):
    job = work('mkdir -p "out/$KEY"; touch out/a "out/$KEY/b"', artifacts=("out",))
    attempt = attempts.run(job, private=Private(secrets={"KEY": "hush-hush"}))
    assert [entry.path for entry in attempts.blobs.read_tree(attempt.result.artifacts)] == ["out", "out/a"]
    assert "out/***/b is not kept" in attempt.log
