import pytest

CHECK = "+ test -f build/out.so"


@pytest.mark.parametrize(
    "ending",
    [
        f"{CHECK} <<",
        "+ '[' -x bin/server ']' <<",
        "+ [ -s report.xml ] <<",
        "++ [[ -d out ]] <<",
        "+ '[' 3 -eq 4 ']' <<",
        "+ test -n '' <<",
        "+ [[ 2.3 == \\2\\.\\4 ]] <<",
        "+ test 'unclosed = 1 <<",
        "+ grep -q 2.4.0 version.txt <<",
        "+ cmp -s got want <<",
        "+ git diff --quiet <<",
        "+ command -v nvcc <<",
        "+ diff want got <<\n3c3\n< 4\n---\n> 5",
        "+ diff -u want got <<\n--- want\n+++ got\n@@ -1 +1 @@\n-4\n+5",
        f"{CHECK} <<\n+ cleanup\n+ rm -rf work",
        f"+ trap 'rm -rf work' EXIT\n{CHECK} <<\n+ rm -rf work",
    ],
)
def test_a_script_that_ends_at_a_check_is_not_called_good(check, ending):
    check("unknown", f"+ pytest -q\n12 passed in 0.4s\n{ending}")


@pytest.mark.parametrize(
    "ending",
    [
        f"{CHECK}\n+ cp build/out.so dist/",
        f"{CHECK}\n+ rm -rf work",
        f"{CHECK}\n+ errors=0",
        f"{CHECK}\n+ cleanup\n+ rm -rf work\n+ exit 0",
        f"{CHECK}\nFinished: SUCCESS",
        "+ '[' 4 -eq 4 ']'",
        "+ [[ 2.4 == \\2\\.\\4 ]]",
        "+ test -n v2",
        "+ '[' 0 -ne 0 ']'",
        "+ cleanup\n+ '[' -d work ']'",
        "+ command -v nvcc\n/usr/bin/nvcc",
        "+ diff want got",
        "+ diff want got\n3c3\n< 4\n---\n> 5\n+ true",
    ],
)
def test_a_check_that_held_or_did_not_end_the_script(check, ending):
    check("none", f"+ make\n{ending}")


def test_what_is_known_of_the_job_settles_the_doubt(check):
    check("none", CHECK, slurm_state="COMPLETED")
    check("none", CHECK, exit_code=0)
    told = "The script ended at the check `test -f build/out.so`."
    assert check("unknown", CHECK, exit_code=1).summary == told
    assert check("unknown", CHECK).summary == f"{told} The log does not show its exit status."


def test_an_error_before_the_check_is_still_cited_first(check):
    check("code", f"+ ./pack\npack: ERROR no symbols <<\n{CHECK}")
    check("code", f"a.c:1:1: error: unknown type name 'x' <<\n{CHECK}")
