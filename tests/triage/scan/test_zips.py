"""One verdict for all the logs of a zip archive."""

import bz2
import gzip
import io
import itertools
import lzma
import random
import zipfile

import pytest
import zstandard

from sgate.model.errors import InputError
from sgate.model.failure_facts import Facts
from sgate.triage.api import read_baseline, triage_file, triage_remote, triage_stream
from tests.support.attempts import login_node

PASSED = "building\nall 12 tests passed\n"
CODE = "building\nsrc/a.c:3:1: error: unknown type name 'sizet'\n"
NODE = "starting\nRuntimeError: CUDA error: uncorrectable ECC error encountered\n"
EXIT = "##[error]Process completed with exit code 2.\n"
CANCELLED = "[ RUN      ] Sum.long\n##[error]The operation was canceled.\n"
BINARY = random.Random(1).randbytes(5000)


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def github_job(number, name, *steps, whole=True):
    """A job's files in GitHub's archive: one for each step, and one with them all."""
    texts = [f"##[group]Run step {index}\n##[endgroup]\n{step}" for index, step in enumerate(steps, 1)]
    texts = [
        "".join(f"2026-01-31T12:00:00.1234567Z {line}\n" for line in text.splitlines())
        for text in (*texts, "Cleaning up orphan processes")
    ]
    files = {f"{name}/{index}_step {index}.txt": text for index, text in enumerate(texts, 1)}
    return files | ({f"{number}_{name}.txt": "".join(texts)} if whole else {})


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.fixture
def judge(catalogue):
    def judge(members, **facts):
        data = members if isinstance(members, bytes) else zipped(members)
        return triage_stream("logs.zip", Pipe(data), catalogue, Facts(**facts))

    return judge


@pytest.mark.parametrize("name", ["0.log", "z.err", "deep/down/stderr", "m/1_step.txt", "größe.txt"])
@pytest.mark.parametrize("padding", [0, 3000])
def test_the_failed_log_is_found_among_those_that_passed(judge, name, padding):
    others = {"a.log": PASSED * 500, "1_m.txt": PASSED, "empty": "", "blank": "\n", "folder/": ""}
    verdict = judge(others | {name: "copying\n" * padding + CODE})
    assert (verdict.category.value, verdict.step, verdict.evidence[0].line) == ("code", name, padding + 2)


def test_logs_that_all_passed_show_no_failure(judge):
    verdict = judge({"a": PASSED, "b": PASSED, "plot.png": BINARY, "__MACOSX/._a": BINARY, "c": ""})
    assert (verdict.category.value, verdict.summary) == ("none", "None of the 2 logs shows a failure.")


@pytest.mark.parametrize("texts", list(itertools.permutations([PASSED, CODE, NODE])))
def test_the_cluster_is_not_blamed_if_any_log_blames_the_job(judge, texts):
    assert judge(dict(zip("abc", texts, strict=True))).category.value == "code"


@pytest.mark.parametrize(
    ("other", "says"), [(EXIT, "b failed too"), (BINARY, "b could not be read")], ids="ab"
)
def test_a_log_that_is_not_explained_puts_the_clusters_blame_in_doubt(judge, other, says):
    assert "But" not in judge({"a": NODE, "b": PASSED}).summary
    verdict = judge({"a": NODE, "b": other})
    assert (verdict.category.value, verdict.confidence.value) == ("node", "low")
    assert says in verdict.summary


def test_the_failed_tests_of_all_logs_are_named(judge):
    fails = "[ RUN      ] {0}\n[  FAILED  ] {0} (1 ms)\n".format
    verdict = judge(
        {"a": fails("A.one") + fails("A.two"), "b": CANCELLED, "c": fails("A.two") + fails("C.one")}
    )
    assert verdict.failed_tests == ("A.one", "A.two", "C.one")


def test_of_equal_failures_the_first_by_number_is_reported(judge):
    assert judge({"rank10.log": CODE, "rank2.log": CODE}).step == "rank2.log"


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("failure", "category"), [(CODE, "code"), (NODE, "node"), ("", "unknown")])
def test_of_githubs_jobs_the_one_that_failed_by_itself_is_reported(judge, whole, failure, category):
    verdict = judge(
        github_job(0, "docs", CODE, PASSED, whole=whole)
        | github_job(1, "arm", PASSED, CANCELLED, whole=whole)
        | github_job(2, "x86", CODE, failure + EXIT, whole=whole)
    )
    assert verdict.category.value == category
    assert verdict.step == ("2_x86.txt: step 2" if whole else "x86/2_step 2.txt: step 2")
    assert "But" not in verdict.summary


def test_githubs_steps_are_not_judged_apart_from_their_job(judge):
    files = github_job(0, "docs", PASSED) | github_job(1, "x86", PASSED) | {"x86/system.txt": "Waiting\n"}
    assert judge(files).summary == "None of the 2 logs shows a failure."


def test_githubs_steps_stand_in_for_a_job_whose_log_is_damaged(judge):
    data = zipped(github_job(0, "x86", PASSED, CODE + EXIT), zipfile.ZIP_STORED)
    before, _, after = data.rpartition(b"sizet")
    assert judge(before + b"SIZET" + after).step == "x86/2_step 2.txt: step 2"


def test_githubs_failed_step_is_read_if_its_jobs_log_stops_before_it(judge):
    files = github_job(0, "x86", PASSED, CODE + EXIT)
    assert judge(files | {"0_x86.txt": files["x86/1_step 1.txt"]}).step == "x86/2_step 2.txt: step 2"


@pytest.mark.parametrize("folder", ["", "logs_12/"])
@pytest.mark.parametrize("separator", ["/", "\\"])
def test_githubs_archive_may_be_packed_again_on_any_system(judge, folder, separator):
    files = github_job(0, "docs", PASSED) | github_job(1, "x86", PASSED, CODE + EXIT)
    verdict = judge({(folder + name).replace("/", separator): text for name, text in files.items()})
    assert verdict.step == f"{folder}1_x86.txt: step 2"


@pytest.mark.parametrize("packer", [gzip, bz2, lzma, zstandard])
def test_a_compressed_log_in_an_archive_is_read(judge, packer):
    passed = packer.compress(PASSED.encode())
    verdict = judge({"a.log.z": passed, "b.log.z": packer.compress(CODE.encode())})
    assert (verdict.category.value, verdict.step, verdict.evidence[0].line) == ("code", "b.log.z", 2)
    assert judge({"a": PASSED, "b": passed}).category.value == "none"
    assert judge({"a": PASSED, "b": passed[:-6]}).kind == "unreadable"


def with_flaw(flaw):
    """An archive with a passing log, and one that cannot be read."""
    text = {"binary": BINARY, "packed twice": zipped({"c.log": CODE})}.get(flaw, "fine so far\n")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("a.log", PASSED)
        archive.writestr("b.log", text, zipfile.ZIP_BZIP2 if flaw == "bzip2" else None)
        member = archive.getinfo("b.log")
        member.flag_bits |= flaw == "encrypted"
        member.CRC ^= flaw == "checksum"
        member.header_offset += flaw == "header"
        member.file_size *= flaw != "size"
    return buffer.getvalue()


@pytest.mark.parametrize(
    "flaw", ["binary", "packed twice", "bzip2", "encrypted", "checksum", "header", "size"]
)
def test_a_log_that_cannot_be_read_is_not_taken_for_a_pass(judge, flaw):
    verdict = judge(with_flaw(flaw))
    assert (verdict.category.value, verdict.kind, verdict.step) == ("unknown", "unreadable", "b.log")


def test_a_log_that_cannot_be_read_hides_no_failure(judge):
    assert judge({"a": BINARY, "b": CODE}).category.value == "code"


@pytest.mark.parametrize(("members", "says"), [({}, "without a log"), ({"core": BINARY}, "core is a binary")])
def test_an_archive_without_text_is_refused(judge, members, says):
    with pytest.raises(InputError, match=says):
        judge(members)


def test_what_is_known_of_the_job_does_not_make_a_passing_log_the_failed_one(judge):
    verdict = judge({"a": PASSED, "b": "+ exit 1\n"}, failed_tests=("test_sum",))
    assert (verdict.step, verdict.failed_tests) == ("b", ("test_sum",))
    assert judge({"a": PASSED, "b": PASSED}, failed=True).category.value == "unknown"


def test_a_baseline_is_all_the_logs_of_its_archive(catalogue, tmp_path):
    (tmp_path / "good.zip").write_bytes(zipped({"a": "one\n", "b": "two\n"}))
    assert read_baseline(tmp_path / "good.zip", catalogue).texts == ["one", "two"]


@pytest.mark.slow
def test_a_file_a_stream_and_another_host_give_one_verdict(catalogue, judge, tmp_path):
    large = "copying\n" * 20_000 + CODE + "copying\n" * 20_000 + "make: *** [a.o] Error 1\n"
    members = {"a": PASSED, "b": NODE, "c": BINARY, "d": large}
    (path := tmp_path / "logs.zip").write_bytes(zipped(members))
    with login_node() as transport:
        verdict = triage_remote(transport.call, path, catalogue)
    assert verdict == triage_file(path, catalogue) == judge(members)
    assert (verdict.step, verdict.evidence[0].line) == ("d", 20_002)
