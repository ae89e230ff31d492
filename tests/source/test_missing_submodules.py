import pytest

from sgate.engine.policy.submodules import with_missing_submodule
from sgate.model.submodules import MissingSubmodule
from sgate.source.linked.missing import missing_submodules
from sgate.triage.api import load_catalogue
from tests.source.repos import commit, git
from tests.triage.text import triage_text

FMT = MissingSubmodule("extern/fmt")
NO_HEADER = "a.c:1:10: fatal error: fmt/core.h: No such file or directory"


def test_empty_submodules_are_found_at_any_depth(nested):
    assert missing_submodules(nested) == []
    git(nested / "lib", "submodule", "deinit", "--all")
    assert missing_submodules(nested) == [MissingSubmodule("lib/deep")]
    git(nested, "submodule", "deinit", "--all", "--force")
    assert missing_submodules(nested) == [MissingSubmodule("lib")]


@pytest.mark.parametrize("setting", [("url", "../gone"), ("update", "none")])
def test_a_change_to_a_submodules_entry_is_noticed(nested, setting):
    git(nested, "submodule", "deinit", "--all")
    git(nested, "tag", "base")
    git(nested, "config", "-f", ".gitmodules", f"submodule.lib.{setting[0]}", setting[1])
    assert missing_submodules(nested)[0].is_changed
    commit(nested, {})
    assert missing_submodules(nested)[0].is_changed
    commit(nested, {"a.c": "later\n"})
    assert missing_submodules(nested, "base")[0].is_changed


def test_a_submodule_without_an_entry_is_not_merely_missing(nested):
    git(nested, "submodule", "deinit", "--all")
    commit(nested, {".gitmodules": ""})
    assert missing_submodules(nested) == []


def judged(log, missing=FMT):
    return with_missing_submodule(triage_text(f"{log}\n", load_catalogue()), [missing])


@pytest.mark.parametrize(
    "log",
    [
        NO_HEADER,
        "ModuleNotFoundError: No module named 'extern.fmt.tools'",
        "make: *** No rule to make target '../extern/fmt/fmt.o', needed by 'all'.  Stop.",
        "CMake Error at CMakeLists.txt:3 (add_subdirectory):\n  The source directory\n\n"
        "    /w/1/workspace/extern/fmt\n\n  does not contain a CMakeLists.txt file.",
    ],
)
def test_a_failure_for_a_submodules_file_is_config(log):
    verdict = judged(log)
    assert (verdict.category.value, verdict.kind) == ("config", "submodule")


@pytest.mark.parametrize(
    "log",
    [
        "a.c:1:10: fatal error: src/fmt/own.h: No such file or directory",
        "TypeError: show() missing 1 required positional argument: 'fmt'",
        "cp: cannot stat 'extern/fmt/LICENSE': No such file or directory\na.c:1:9: error: 'y' undeclared",
    ],
)
def test_another_failure_beside_a_missing_submodule_stays_the_codes(log):
    assert judged(log).category.value == "code"


def test_a_submodule_that_the_change_altered_does_not_take_the_blame():
    verdict = judged(NO_HEADER, FMT._replace(is_changed=True))
    assert verdict.category.value == "code"
    assert "extern/fmt, which the change alters, is not checked out" in verdict.fix
