import pytest

from sgate.tools.scaffold.native.cmake import options
from tests.scaffold.native.recipes import recipe_of, run, said, steps_of
from tests.source.repos import write
from tests.support.tools import require

HEAD = "cmake_minimum_required(VERSION 3.14)\nproject(ring NONE)\n"
TEST = "add_test(NAME sum COMMAND true)\n"
TESTS = f"enable_testing()\n{TEST}"
GTEST = "add_executable(unit unit.cc)\ntarget_link_libraries(unit GTest::gtest_main)\n"


def cmake(folder, text, files=()):
    return recipe_of(folder, {"CMakeLists.txt": HEAD + text, **dict(files)})


def defines(recipe):
    words = steps_of(recipe)["configure"].split()
    return [word[2:] for word in words if word.startswith("-D") and word != "-DCMAKE_BUILD_TYPE=Debug"]


def behind(option, body=TESTS, default="OFF"):
    return f'option({option} "" {default})\nif({option})\n{body}endif()\n'


@pytest.mark.parametrize(
    ("text", "files", "count"),
    [
        (behind("${PROJECT_NAME}_BuildTests", "include(CTest)\nadd_subdirectory(t)\n"), {"t": TEST}, 1),
        ("add_subdirectory(a)\n", {"a": "add_subdirectory(t)\n", "a/t": TESTS}, 1),
        ("add_subdirectory(a)\nadd_subdirectory(b out)\n", {"a": TESTS, "b": TESTS}, 2),
        ("add_subdirectory(a)\n", {"a": TEST, "build": "message(FATAL_ERROR mine)"}, 1),
        ("", {"test": f"{HEAD}add_subdirectory(.. up)\n{TESTS}"}, 1),
    ],
    ids=["option", "not at the top", "two folders", "never enabled", "project of its own"],
)
def test_real_ctest_finds_the_tests(tmp_path, text, files, count):
    require("cmake", "make")
    recipe = cmake(tmp_path, text, {f"{folder}/CMakeLists.txt": each for folder, each in files.items()})
    assert f"0 tests failed out of {count}\n" in run(tmp_path, recipe, f"cd {recipe.tests['ctest']}; ctest")


def test_a_test_outside_all_is_built_and_its_assert_works(tmp_path):
    require("cmake", "make", "cc")
    text = (
        "if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE Release)\nendif()\n"
        "enable_language(C)\nenable_testing()\n"
        "function(check name)\nadd_executable(t_${name} EXCLUDE_FROM_ALL ${name}.c)\n"
        "add_test(${name} t_${name})\nendfunction()\nforeach(each sum)\ncheck(${each})\nendforeach()\n"
    )
    recipe = cmake(tmp_path, text, {"sum.c": "#include <assert.h>\nint main(void) { assert(0); }\n"})
    assert "aborted" in run(tmp_path, recipe, "cd build-sgate; ! ctest").lower()


@pytest.mark.parametrize(
    "setting",
    [
        "set(CMAKE_BUILD_TYPE Release)",
        'set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)',
        "add_definitions(-DNDEBUG)",
        'set(CMAKE_C_FLAGS "${CMAKE_C_FLAGS} -O2 -DNDEBUG")',
    ],
)
def test_assert_works_though_the_project_turns_it_off(tmp_path, setting):
    require("cmake", "make", "cc")
    text = f"enable_language(C)\n{setting}\nenable_testing()\nadd_executable(sum sum.c)\nadd_test(sum sum)\n"
    folder = tmp_path / "my ring"
    recipe = cmake(folder, text, {"sum.c": "#include <assert.h>\nint main(void) { assert(0); }\n"})
    assert "aborted" in run(folder, recipe, "cd build-sgate; ! ctest").lower()


def test_a_default_build_type_needs_no_more_than_debug(tmp_path):
    text = 'set(CMAKE_BUILD_TYPE Release CACHE STRING "")\nset(CMAKE_C_FLAGS_RELEASE -DNDEBUG)\n'
    assert defines(cmake(tmp_path, text + TESTS)) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (behind("RING_BUILD_TESTS"), ["RING_BUILD_TESTS=ON"]),
        (behind("RING_BUILD_TESTS", default="ON"), []),
        (behind("RING_TESTS", default="${PROJECT_IS_TOP_LEVEL}"), []),
        (behind("RING_TESTS", default="${SOMETHING_FOUND}"), ["RING_TESTS=ON"]),
        (f"if(ENABLE_TESTING)\n{TESTS}endif()", ["ENABLE_TESTING=ON"]),
        (f'option(SKIP_TESTS "" ON)\nif(NOT SKIP_TESTS)\n{TESTS}endif()', ["SKIP_TESTS=OFF"]),
        (behind("ring_DEVELOPER_MODE"), ["ring_DEVELOPER_MODE=ON"]),
        (behind("RING_C_TESTS"), ["RING_C_TESTS=ON"]),
        (TESTS + behind("RING_C_TESTS"), []),
        (TESTS + behind("WITH_UNIT_TESTS"), ["WITH_UNIT_TESTS=ON"]),
        (behind("BUILD_TESTING", behind("RING_TESTS")), ["BUILD_TESTING=ON", "RING_TESTS=ON"]),
        (behind("RING_FUZZ_TESTS") + behind("LONG_TESTS") + behind("RING_ENABLE_NETWORK_TESTS"), []),
        (TESTS + behind("RING_DOCS", "find_package(Doxygen REQUIRED)\n", "ON"), ["RING_DOCS=OFF"]),
        (TESTS + behind("RING_BENCHMARKS", "add_subdirectory(gone)\n", "ON"), ["RING_BENCHMARKS=OFF"]),
        (behind("RING_EXAMPLES", f"add_subdirectory(gone)\n{TESTS}", "ON"), []),
        ("cmake_minimum_required(VERSION 2.8)", ["CMAKE_POLICY_VERSION_MINIMUM=3.5"]),
        ("cmake_minimum_required(VERSION 3.1...3.20)", []),
    ],
)
def test_options(tmp_path, text, expected):
    recipe = cmake(tmp_path, text)
    assert defines(recipe) == expected
    assert all(define in said(recipe) for define in expected)


def test_the_tests_of_a_copied_library_stay_off(tmp_path):
    library = {"libs/json/CMakeLists.txt": f"project(json)\n{behind('JSON_BuildTests')}"}
    assert not cmake(tmp_path, "add_subdirectory(libs/json)\nadd_library(ring a.c)", library).has_tests
    assert defines(cmake(tmp_path, f"{TESTS}add_subdirectory(libs/json)", library)) == []


def test_the_tests_of_projects_that_the_top_only_gathers_are_turned_on(tmp_path):
    part = {"core/CMakeLists.txt": f"project(core)\nadd_library(core a.c)\n{behind('core_build_tests')}"}
    assert defines(cmake(tmp_path, "add_subdirectory(core)", part)) == ["core_build_tests=ON"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('option(USE_SYSTEM_GTEST "" OFF)', ["USE_SYSTEM_GTEST=ON"]),
        ('option(RING_BUNDLED_GOOGLETEST "" ON)', ["RING_BUNDLED_GOOGLETEST=OFF"]),
        (behind("RING_FETCH", "FetchContent_Declare(gtest URL https://h/t.zip)\n", "ON"), ["RING_FETCH=OFF"]),
    ],
)
def test_an_installed_gtest_is_used_unless_the_project_has_a_copy(tmp_path, monkeypatch, text, expected):
    monkeypatch.setenv("GTEST_ROOT", str(write(tmp_path / "usr", {"include/gtest/gtest.h": ""})))
    monkeypatch.setattr(options, "_GTEST_SOURCE", str(tmp_path / "none"))
    assert defines(cmake(tmp_path / "p", TESTS + text)) == expected
    assert defines(cmake(tmp_path / "p", TESTS + text, {"extern/include/gtest/gtest.h": ""})) == []


def test_a_download_is_replaced_by_the_installed_source_or_told_of(tmp_path, monkeypatch):
    usr = write(tmp_path / "usr", {"include/gtest/gtest.h": "", "CMakeLists.txt": ""})
    monkeypatch.setenv("GTEST_ROOT", str(usr))
    monkeypatch.setattr(options, "_GTEST_SOURCE", str(usr))
    text = "".join(f"FetchContent_Declare({name} URL https://h/t.zip)\n" for name in ("googletest", "fmt"))
    recipe = cmake(tmp_path / "p", TESTS + text)
    assert defines(recipe) == [f"FETCHCONTENT_SOURCE_DIR_GOOGLETEST={usr}"]
    assert "may download fmt;" in said(recipe)


@pytest.mark.parametrize(
    ("text", "path"),
    [
        (GTEST, "build-sgate/t/unit"),
        (
            GTEST.replace("(unit GTest", "(unit test_main)\ntarget_link_libraries(test_main GTest"),
            "build-sgate/t/unit",
        ),
        ("set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)\n" + GTEST, "build-sgate/bin/unit"),
        (GTEST + 'set_target_properties(unit PROPERTIES OUTPUT_NAME "my unit")', "'build-sgate/t/my unit'"),
    ],
)
def test_a_gtest_program_without_add_test(tmp_path, text, path):
    assert cmake(tmp_path, "add_subdirectory(t)", {"t/CMakeLists.txt": text}).tests == {"gtest": path}


def test_several_gtest_programs_all_run_and_any_fails_the_step(tmp_path):
    recipe = cmake(
        tmp_path, f"{GTEST}{GTEST.replace('unit', 'other')}if(X_FOUND)\n{GTEST.replace('unit', 'x')}endif()"
    )
    write(tmp_path, {"build-sgate/unit": "exit 1", "build-sgate/other": 'echo "$1"'})
    no_steps = type(recipe)(None, ())
    printed = run(tmp_path, no_steps, "chmod +x build-sgate/*", f"! ({steps_of(recipe)['test']})")
    assert printed == f"--gtest_output=xml:{recipe.junit[0]}/\n"
    write(tmp_path, {"build-sgate/unit": "true"})
    assert run(tmp_path, no_steps, steps_of(recipe)["test"]) == printed


@pytest.mark.parametrize(
    ("targets", "built"),
    [
        ("add_custom_target(check COMMAND ctest)\nadd_custom_target(build_tests)", "build_tests"),
        ("add_custom_target(check COMMAND ${CMAKE_CTEST_COMMAND})", "check"),
    ],
)
def test_programs_with_unknown_names_are_built_through_a_target(tmp_path, targets, built):
    loop = (
        "file(GLOB all *.c)\nforeach(t ${all})\nadd_executable(${t} ${t})\nadd_test(${t} ${t})\nendforeach()"
    )
    text = f"enable_testing()\n{targets}\nadd_subdirectory(t EXCLUDE_FROM_ALL)"
    recipe = cmake(tmp_path, text, {"t/CMakeLists.txt": loop})
    assert steps_of(recipe)["build-tests"].endswith(f"--target {built}")


@pytest.mark.parametrize(
    "text",
    [
        "include(CTest)",
        f'#[[\n{TESTS}]]\n# add_test(a b)\nmessage("add_test(a b)")',
        f"if(WIN32 AND UNKNOWN)\n{TESTS}endif()",
        f"function(unused)\n{TESTS}endfunction()",
        f"return()\n{TESTS}",
        "add_custom_target(check COMMAND ${CMAKE_CTEST_COMMAND})",
        "add_custom_target(check COMMAND clang-format -n a.c)",
        "macro(again)\nagain()\nagain()\nendmacro()\nagain()\nadd_subdirectory(.)",
        "if(\n)))endif()endif()else()\nset()\noption()\nforeach()\nadd_subdirectory(/etc)\n"
        + "if(A)" * 999
        + '"',
    ],
    ids=range(9),
)
def test_a_build_without_tests_does_not_look_tested(tmp_path, text):
    assert not cmake(tmp_path, text).has_tests


def test_a_target_that_runs_tests_is_a_step(tmp_path):
    recipe = cmake(tmp_path, "add_custom_target(check COMMAND ./suite.sh)")
    assert steps_of(recipe)["test"] == "cmake --build build-sgate --target check"


@pytest.mark.parametrize(
    ("text", "gpus"),
    [
        ("project(ring LANGUAGES CXX CUDA)", 1),
        ("find_package(hip REQUIRED)", 1),
        (behind("WITH_CUDA", "enable_language(CUDA)\n", "ON"), 1),
        (behind("WITH_CUDA", "enable_language(CUDA)\n"), 0),
        ("find_package(CUDAToolkit)\nif(CUDAToolkit_FOUND)\nenable_language(CUDA)\nendif()", 0),
    ],
)
def test_a_gpu_only_if_the_build_requires_one(tmp_path, text, gpus):
    assert cmake(tmp_path, TESTS + text).needs.gpus == gpus


def test_a_file_from_windows(tmp_path):
    text = "\ufeff" + behind("RING_TESTS").upper().replace("\n", "\r\n")
    assert defines(recipe_of(tmp_path, {"CMakeLists.txt": text + HEAD})) == ["RING_TESTS=ON"]
