"""What `sgate init` makes of project files that are saved oddly, are malformed, or lead in circles."""

import pytest

from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline
from sgate.tools.scaffold.detect import recipe_for
from sgate.tools.scaffold.project import Project
from sgate.tools.scaffold.render import pipeline_text

CMAKE = "project(ring C)\nenable_testing()\n"
TEST = {"tests/test_it.py": "def test_it(): pass\n"}
PROJECTS = {
    "cmake": {
        "CMakeLists.txt": f'{CMAKE}option(RING_TESTS "" OFF)\nif(RING_TESTS)\nadd_test(a a)\nendif()\n'
    },
    "meson": {
        "meson.build": "project('ring', 'c')\ntest('a', a)\n",
        "meson.options": "option('tests', type: 'boolean', value: false)\n",
    },
    "autotools": {"configure.ac": "AC_INIT([ring], [1])\n", "Makefile.am": "TESTS = \\\n a\n"},
    "make": {"Makefile": "all:\n\tcc a.c\ninclude a.mk\n", "a.mk": "test: \\\n all\n\t./a.out\n"},
    "python": {"tox.ini": "[testenv]\ndeps =\n  pytest\n  -r a.txt\n", "a.txt": "six\n", **TEST},
}
SAVED = {
    "bom": lambda text: text.encode("utf-8-sig"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "latin-1": lambda text: f"# Größe\n{text}".encode("latin-1"),
    "utf-16": lambda text: text.encode("utf-16"),
}


def recipe(folder, files, encode=str.encode):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encode(text))
    made = recipe_for(Project(folder, is_on_cluster=False))
    parse_pipeline(pipeline_text("ring", made, {}), folder / "sgate.yml")
    return made


@pytest.mark.parametrize("files", PROJECTS.values(), ids=PROJECTS)
def test_a_file_gives_the_same_recipe_however_it_is_saved(tmp_path, files):
    clean = recipe(tmp_path / "clean", files)
    assert clean.has_tests
    assert {name: recipe(tmp_path / name, files, encode) for name, encode in SAVED.items()} == dict.fromkeys(
        SAVED, clean
    )


@pytest.mark.parametrize(
    "circle",
    [
        "include(a.cmake)",
        "add_subdirectory(.)\nadd_subdirectory(.)",
        "add_subdirectory(left)\nadd_subdirectory(right)",
        "function(walk)\nif(EXISTS a)\nwalk()\nwalk()\nendif()\nendfunction()\nwalk()",
    ],
)
def test_cmake_tests_are_found_behind_a_circle(tmp_path, circle):
    for name in ("left", "right"):
        (tmp_path / name).symlink_to(".")
    files = {
        "CMakeLists.txt": f"{CMAKE}{circle}\nadd_test(a a)\n",
        "a.cmake": "include_guard()\ninclude(b.cmake)\ninclude(b.cmake)\n",
        "b.cmake": "include_guard()\ninclude(a.cmake)\n",
    }
    assert recipe(tmp_path, files).tests == {"ctest": "build-sgate"}


def test_a_meson_project_may_have_nested_calls_and_long_strings(tmp_path):
    licences = "'''it's (a''', " * 40
    version = "run_command(find_program('version')).stdout()"
    text = f"project('ring', 'cuda', license: [{licences}], version: {version})\ntest('a', a)\n"
    assert recipe(tmp_path, {"meson.build": text}).needs.gpus == 1


def test_a_meson_option_may_have_a_number_sign_in_its_description(tmp_path):
    options = "option('tests', description: 'See #12', type: 'boolean', value: false)# it's off\n"
    made = recipe(tmp_path, PROJECTS["meson"] | {"meson.options": options})
    assert made.steps[0].run == "meson setup build-sgate -Dtests=true"


def test_requirements_that_include_themselves_through_links_are_read_once(tmp_path):
    for name in ("left", "right"):
        (tmp_path / name).symlink_to(".")
    text = "-r left/requirements.txt\n-r right/requirements.txt\npytest\n"
    [cache] = recipe(tmp_path, {"requirements.txt": text, **TEST}).cache
    assert cache.key == ("sgate.yml", "requirements.txt")


def test_each_reference_of_tox_is_followed_once(tmp_path):
    text = "[base]\ndeps = six\n[testenv]\ndeps =\n  {[base]deps}\n  pytest\n" + "  {[testenv]deps}\n" * 200
    assert recipe(tmp_path, {"tox.ini": text, **TEST}).steps[1].run == "python -m pip install six pytest"


def test_a_very_long_sum_in_setup_py_is_left_to_pip(tmp_path):
    text = f"from setuptools import setup\nsetup(name='ring', install_requires={'[] + ' * 900}[])\n"
    assert recipe(tmp_path, {"setup.py": text, **TEST}).steps[1].run == "python -m pip install -e . pytest"


@pytest.mark.parametrize("text", ["? [[a]]\n: b\n", "%YAML 1.9\n---\na: b\n", 'a: "\\UFFFFFFFF"\n'])
def test_a_malformed_conda_file_is_named(tmp_path, text):
    with pytest.raises(InputError, match=r"environment\.yml.*not valid YAML"):
        recipe(tmp_path, {"environment.yml": text, **TEST})


def test_a_makefile_may_call_itself_from_many_lines(tmp_path):
    text = "test:\n" + "\t$(MAKE) -C . test\n" * 200 + "\t./check\n"
    assert recipe(tmp_path, {"Makefile": text}).steps[-1].run == "make test"


def test_the_name_of_a_target_is_no_expression(tmp_path):
    name = '"a\\${{b}}"'
    text = f"{CMAKE}add_executable({name} EXCLUDE_FROM_ALL a.c)\nadd_test(NAME a COMMAND {name})\n"
    assert recipe(tmp_path, {"CMakeLists.txt": text}).steps[-1].run.endswith("--target 'a\\$''{{b}}'")
