"""Each job works on its own copy of an artifact, whatever paths the builder baked in."""

import sys

import pytest

from sgate.protocol.spec import Input
from tests.support.attempts import Attempts, work
from tests.support.tools import require

pytestmark = pytest.mark.slow

VENV = f"""
{sys.executable} -m venv --without-pip .venv
echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/ring.pth"
printf '#!%s -u\\n"doc"\\nfrom __future__ import annotations\\nimport sys; print(sys.prefix)\\n' \\
    "$PWD/.venv/bin/python" >.venv/bin/tool
chmod +x .venv/bin/tool
"""
PROGRAM = {
    "lib.c": "int workspace(void) { return 42; }",
    "main.c": '#include <stdio.h>\nint workspace(void);\nint main(void) { printf("%d\\n", workspace());'
    ' return !fopen(OUT "/made", "w"); }',
}
COMPILE = """
mkdir -p out/bin out/lib; cc -shared -fPIC -o out/lib/libring.so lib.c
cc -o out/bin/main main.c -Lout/lib -lring "-Wl,-rpath,$PWD/out/lib:$PWD" "-DOUT=\\"$PWD/out\\""
"""


@pytest.fixture
def plain(tmp_path):
    """Build tools cannot all bear a space in the path."""
    return Attempts(tmp_path / "work")


def built(attempts, script, *artifacts, into="", **fields):
    attempt = attempts.run(work(script, artifacts=artifacts), **fields)
    assert attempt.failure is None
    return Input(f"build{len(attempts.made)}", attempt.result.artifacts, into, attempt.result.workspace)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(("into", "subdir"), [("", ""), ("env", "sub")])
def test_a_venv_is_the_jobs_own(attempts, into, subdir):
    fields = {"files": {f"{subdir}/src/ring.py".lstrip("/"): ""}, "subdir": subdir}
    need = built(attempts, VENV, ".venv/", into=into, **fields)
    script = f". ./{into}/.venv/bin/activate; tool; python -c 'import ring; print(ring.__file__)'"
    job = attempts.run(work(script), inputs=(need,), **fields)
    own = job.folder.workspace / subdir
    assert job.printed("s1") == [str(own / into / ".venv"), str(own / "src/ring.py")]


def test_a_venv_from_a_container_works_on_the_host(attempts):
    tree = attempts.tree(
        {"bin/tool": "#!/sgate/workspace/bin/python\nprint('ran')", "a.pc": "/x/sgate/workspace"}
    )
    need = Input("build", tree, built_in="/sgate/workspace")
    job = attempts.run(work(f"ln -s {sys.executable} bin/python; bin/tool; cat a.pc"), inputs=(need,))
    assert job.printed("s1") == ["ran", "/x/sgate/workspace"]


@pytest.mark.parametrize("generator", ["Unix Makefiles", "Ninja"])
def test_a_build_folder_builds_and_installs_here(plain, generator):
    require("cc", "cmake", "make", "ninja")
    cmake = "cmake_minimum_required(VERSION 3.13)\nproject(p C)\nadd_executable(p p.c)\ninstall(TARGETS p)"
    files = {"CMakeLists.txt": cmake, "p.c": "int main(void) { return 1; }"}
    configure = f'cmake -B build -G "{generator}" "-DCMAKE_INSTALL_PREFIX=$PWD/dist"; cmake --build build'
    need = built(plain, configure, "build/", files=files)
    before = contents(plain.made[0].folder.workspace)
    script = "sed -i s/1/0/ p.c; cmake --build build --target install; dist/bin/p"
    assert plain.run(work(script), files=files, inputs=(need,)).failure is None
    assert contents(plain.made[0].folder.workspace) == before


@pytest.mark.parametrize(("kept", "into"), [("out/", ""), ("out/", "x"), ("out/bin/", "")])
def test_a_program_finds_its_libraries_and_writes_here(plain, kept, into):
    require("cc")
    need = built(plain, COMPILE, kept, into=into, files=PROGRAM)
    job = plain.run(work(f"cd ./{into}; out/bin/main; ls out/made"), files=PROGRAM, inputs=(need,))
    assert job.printed("s1") == ["42", "out/made"]
    assert not (plain.made[0].folder.workspace / "out/made").exists()


def test_times_records_and_files_with_a_checksum_stay(plain):
    script = (
        "mkdir out; cd out; pwd | tee a.sh b.sh build.log; sha256sum b.sh >SHA256SUMS; sleep 0.02; touch z"
    )
    need = built(plain, script, "out/")
    check = "cd out; test z -nt a.sh; sha256sum --quiet -c SHA256SUMS; cat a.sh build.log"
    job = plain.run(work(check), inputs=(need,))
    assert job.printed("s1") == [f"{job.folder.workspace}/out", f"{need.built_in}/out"]


def test_what_a_job_hands_on_collides_with_no_other_copy_and_works(plain):
    first = built(plain, 'mkdir out; echo "cd $PWD/out; pwd" >out/where.sh', "out/")
    second = built(plain, "touch out/more", "out/", inputs=(first,))
    for inputs in ((first, second), (second,)):
        job = plain.run(work("sh out/where.sh"), inputs=inputs)
        assert job.printed("s1") == [f"{job.folder.workspace}/out"]


def test_a_program_that_was_handed_on_without_its_library_still_finds_it(plain):
    require("cc")
    first = built(plain, COMPILE, "out/", files=PROGRAM)
    second = built(plain, "true", "out/bin/", inputs=(first,))
    assert plain.run(work("out/bin/main"), inputs=(second,)).printed("s1") == ["42"]
