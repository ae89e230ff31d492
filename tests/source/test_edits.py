import pytest

from sgate.model.job import Job
from sgate.protocol.blobs import FILE, TreeEntry
from sgate.protocol.testing import records
from sgate.protocol.work import Step, Work
from sgate.source.edits.tests import any_test_edited, edited_tests, steps_edited


def job(runner=None, run="make check"):
    return Job("unit", "unit", Work((Step("run", run),), tests=runner and records.TestSettings(runner, "")))


def trees(store, files, old, new):
    """Before and after `old` becomes `new`, in the one file that has it. A dict adds files."""
    if isinstance(new, dict):
        after = {**files, **new}
    else:
        assert sum(text.count(old) for text in files.values()) == 1
        after = {path: text.replace(old, new) for path, text in files.items()}
    return [
        store.blobs.add_tree(
            TreeEntry(path, FILE, 0o644, store.blobs.add_bytes(text.encode())) for path, text in each.items()
        )
        for each in (files, after)
    ]


def edited(store, runner, files, old, new, tests):
    found = edited_tests(
        store.blobs, *trees(store, files, old, new), "", job(runner), job(runner), tests.values()
    )
    return " ".join(short for short, test in tests.items() if test in found)


PYTHON = {
    "lib.py": "def f():\n    '''\n    >>> f()\n    1\n    '''\n    return 1\n",
    "py/tests/conftest.py": """\
import pytest
PORT = 80
@pytest.fixture
def port(): return PORT
@pytest.fixture(name="server")
def make_server(port): return "up"
@pytest.fixture
def unused(): return "idle"
""",
    "py/tests/shared.py": """\
class Shared:
    def test_inherited(self): assert 'far'
    def test_more(self): 7
""",
    "py/tests/test_a.py": """\
import pytest
from lib import f
from shared import Shared
LIMIT = 3  # at most
def helper(): return LIMIT
@pytest.mark.parametrize("n", [1, 2])
def test_plain(n):
    "Says what it does."
    assert helper() > f()
@pytest.mark.usefixtures("server")
def test_served(): assert "served"
class Base:
    size = 10
class TestRing(Base):
    def setup_method(self): self.ring = []
    def test_sum(self): assert "sum"
    def test_other(self): assert "other"
class TestChild(Shared): pass
# the end
""",
}
NODE_IDS = {
    "plain": "tests/test_a.py::test_plain[a::b.c]",
    "served": "tests/test_a.py::test_served",
    "sum": "tests/test_a.py::TestRing::test_sum",
    "child": "tests/test_a.py::TestChild::test_inherited",
}
JUNIT_NAMES = {
    short: test.replace(".py", "").replace("/", ".").replace("::", ".") for short, test in NODE_IDS.items()
}
ALL = " ".join(NODE_IDS)


@pytest.mark.parametrize(("runner", "tests"), [("pytest", NODE_IDS), (None, JUNIT_NAMES)])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("return 1", "return 2", ""),
        ("# at most", "# no more", ""),
        ("Says what", "Tells what", ""),
        ("# the end", "def test_new(): pass", ""),
        ("from lib import f", "from lib import f, g\nimport os", ""),
        ('"other"', '"else"', ""),
        ('"idle"', '"busy"', ""),
        ("(self): 7", "(self): 8", ""),
        (") > f()", ") >= f()", "plain"),
        ("[1, 2]", "[1, 3]", "plain"),
        ("LIMIT = 3", "LIMIT = 4", "plain"),
        ("from lib import f", "from other import f", "plain"),
        ("PORT = 80", "PORT = 81", "served"),
        ("size = 10", "size = 11", "sum"),
        ("ring = []", "ring = [1]", "sum"),
        ("'far'", "'near'", "child"),
        ("# the end", "pytestmark = pytest.mark.slow", ALL),
        ("# the end", "random.seed(1)", ALL),
        ("# the end", "@pytest.fixture(autouse=True)\ndef always(): pass", ALL),
        ("# the end", "def (", ALL),
    ],
)
def test_a_python_test_is_edited_by_what_it_uses(store, runner, tests, old, new, expected):
    assert edited(store, runner, PYTHON, old, new, tests) == expected


def test_new_tests_and_the_doctests_of_a_changed_file_are_edited(store):
    tests = {"new": "tests/test_b.py::test_new", "doc": "lib.py::lib.f", **NODE_IDS}
    assert edited(store, "pytest", PYTHON, "", {"py/tests/test_b.py": "def test_new(): 1"}, tests) == "new"
    assert edited(store, "pytest", PYTHON, "return 1", "return 2", tests) == "doc"


NATIVE = {
    "ring.h": "class Ring { int size = 1; };\n",
    "tests/fixture.h": "#include <gtest/gtest.h>\nclass Pool : public testing::Test { int slots = 4; };\n",
    "tests/ring_test.cc": """\
#include "fixture.h"
namespace {
const int kLimit = 3;  // at most
int Twice(int n) { return n * kLimit; }
TEST(Ring, Sum) { EXPECT_EQ(Twice(1), 6) << "} // no end"; }
TEST(Ring, Other) { EXPECT_TRUE(true); }
TEST_F(Pool,
       Fills) { EXPECT_EQ(slots, 40); }
class Sizes : public testing::TestWithParam<int> { void SetUp() override; };
void Sizes::SetUp() { warm(); }
TEST_P(Sizes, Fit) {}
INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Values(1, 2));
template <typename T> class Typed : public testing::Test {};
using Kinds = testing::Types<int, long>;
TYPED_TEST_SUITE(Typed, Kinds);
TYPED_TEST(Typed, Adds) {}
/* the end */
}
""",
}
GTESTS = {"sum": "Ring.Sum", "pool": "Pool.Fills", "sized": "Small/Sizes.Fit/1", "typed": "Typed/0.Adds"}


@pytest.mark.parametrize("runner", ["gtest", "ctest", None])
@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("size = 1", "size = 2", ""),
        ("// at most", "// no more", ""),
        ("EXPECT_TRUE(true)", "FAIL()", ""),
        ("/* the end */", "TEST_F(Pool, Drains) {}", ""),
        ("no end", "an end", "sum"),
        ("kLimit = 3", "kLimit = 4", "sum"),
        ("slots, 40", "slots, 41", "pool"),
        ("slots = 4", "slots = 5", "pool"),
        ("warm()", "cool()", "sized"),
        ("Values(1, 2)", "Values(1, 3)", "sized"),
        ("<int, long>", "<char, long>", "typed"),
    ],
)
def test_a_gtest_is_edited_by_its_body_fixture_and_instantiation(store, runner, old, new, expected):
    assert edited(store, runner, NATIVE, old, new, GTESTS) == expected


CMAKE = {
    "CMakeLists.txt": """\
add_executable(app main.c)
add_executable(unit tests/unit.c lib.c)
set(ROUNDS 3)
add_test(NAME smoke COMMAND sh ${CMAKE_SOURCE_DIR}/ci/smoke.sh $<TARGET_FILE:app>)  # quick
add_test(unit unit ${ROUNDS})
set_tests_properties(smoke PROPERTIES TIMEOUT 5)
foreach(each ring pool)
  add_test(NAME py_${each} COMMAND python3 ${each}.py)
endforeach()
""",
    "main.c": "the product",
    "lib.c": "the library",
    "tests/unit.c": "int main;",
    "ci/smoke.sh": "exit 0",
    "ring.py": "print('ring')",
}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("the product", "better", ""),
        ("the library", "better", ""),
        ("# quick", "\nadd_test(NAME new COMMAND true)", ""),
        ("(smoke PROP", "(other smoke PROP", ""),
        ("TIMEOUT 5", "TIMEOUT 1", "smoke"),
        ("exit 0", "exit 1", "smoke"),
        ("ROUNDS 3", "ROUNDS 4", "unit"),
        ("int main;", "long main;", "unit"),
        ("print('ring')", "print()", "py_ring"),
        ("python3", "python3 -O", "py_ring py_pool"),
    ],
)
def test_a_ctest_is_edited_by_its_commands_and_the_files_that_they_name(store, old, new, expected):
    tests = {name: name for name in ("smoke", "unit", "py_ring", "py_pool")}
    assert edited(store, "ctest", CMAKE, old, new, tests) == expected


@pytest.mark.parametrize(
    "program",
    [
        "set(S tests/unit.c lib.c)\nadd_executable(unit ${S})",
        "set(S lib.c)\nlist(APPEND S tests/unit.c)\nadd_executable(unit ${S})",
        "file(GLOB S *.c tests/*.c)\nadd_executable(unit ${S})",
        "add_executable(unit tests/${name}.c lib.c)",
    ],
)
@pytest.mark.parametrize(("old", "expected"), [("int main;", "unit"), ("the library", "")])
def test_a_ctests_sources_may_be_in_variables(store, program, old, expected):
    files = CMAKE | {"CMakeLists.txt": f"{program}\nadd_test(unit unit)"}
    assert edited(store, "ctest", files, old, "new", {"unit": "unit"}) == expected


@pytest.mark.parametrize(
    ("path", "expected"),
    [("tests/ring.py", True), ("ring_test.go", True), ("latest.py", False), ("tests/notes.md", False)],
)
def test_any_test_may_be_that_of_a_step_which_names_none(store, path, expected):
    assert any_test_edited(store.blobs, *trees(store, {path: "old"}, "old", "new")) is expected


def test_a_test_of_another_language_is_edited_with_the_file_that_names_it(store):
    files = {"ring_test.go": "func TestSum() { one }", "ring.go": "func Sum() { two }"}
    tests = {"sum": "ring.TestSum"}
    assert edited(store, None, files, "one", "1", tests) == "sum"
    assert edited(store, None, files, "two", "2", tests) == ""


@pytest.mark.parametrize(
    ("run", "old", "expected"),
    [
        ("bash ci/check.sh --all", "check", True),
        ("cd ci && ./check.sh", "check", True),
        ('srun "$ROOT/ci/check.sh"', "check", True),
        ("python3 -m pkg.smoke", "smoke", True),
        ("bash ci/check.sh", "product", False),
        ("cc lib.c && ./a.out", "product", False),
    ],
)
def test_steps_are_edited_with_a_script_that_they_run(store, run, old, expected):
    files = {"ci/check.sh": "check", "pkg/smoke.py": "smoke", "lib.c": "product"}
    assert (
        steps_edited(store.blobs, *trees(store, files, old, "new"), "", job(run=run), job(run=run))
        is expected
    )


def test_other_steps_another_runner_or_a_lost_snapshot_count_as_an_edit(store):
    tree, _ = trees(store, PYTHON, "", {})
    tests = set(NODE_IDS.values())
    assert steps_edited(store.blobs, tree, tree, "", job(run="a"), job(run="b"))
    assert edited_tests(store.blobs, tree, tree, "", job(), job("pytest"), tests) == tests
    assert edited_tests(store.blobs, "0" * 64, tree, "", job("pytest"), job("pytest"), tests) == tests
