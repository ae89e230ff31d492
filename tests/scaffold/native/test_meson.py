import pytest

from tests.scaffold.native.recipes import recipe_of, run, steps_of
from tests.support.tools import require


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("option('tests', type: 'boolean')", []),
        ("option('tests', type: 'feature')", []),
        (
            "option('build-tests', description: 'it\\'s (not) on', type: 'boolean', value: false)",
            ["-Dbuild-tests=true"],
        ),
        ("option(\n'unit_tests',\ntype : 'feature',\nvalue : 'disabled',\n)", ["-Dunit_tests=enabled"]),
        ("option('disable_tests', type: 'boolean', value: true)", ["-Ddisable_tests=false"]),
        ("option('installed_tests', type: 'boolean', value: false)", []),
        ("# option('tests', type: 'boolean', value: false)", []),
        ("option('gtk_doc', type: 'boolean', value: true)", ["-Dgtk_doc=false"]),
    ],
)
def test_options(tmp_path, options, expected):
    recipe = recipe_of(tmp_path, {"meson.build": "project('ring')", "meson.options": options})
    assert steps_of(recipe)["configure"].split()[3:] == expected
    assert not recipe.has_tests


def test_real_meson_finds_the_tests_of_a_project_one_folder_down(tmp_path):
    require("meson", "ninja")
    files = {
        "my lib/meson.build": "project('ring')\nif get_option('tests')\nsubdir('t')\nendif\n",
        "my lib/meson_options.txt": "option('tests', type: 'boolean', value: false)\n",
        "my lib/t/meson.build": "test('sum', find_program('true'))\n",
    }
    recipe = recipe_of(tmp_path, files)
    assert run(tmp_path, recipe, f"meson test --no-rebuild --list -C {recipe.tests['meson']}").endswith(
        "sum\n"
    )


def test_asserts_stay_on(tmp_path):
    recipe = recipe_of(tmp_path, {"meson.build": "project('r', 'c', default_options: ['b_ndebug=true'])"})
    assert "-Db_ndebug=false" in steps_of(recipe)["configure"]
