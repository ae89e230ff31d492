"""Jobs that put their own code outside the workspace, where the base or another run could replace it."""

import pytest

PIPELINE = """
stages:
  build:
    run: {build}
  unit:
    needs: build
    run: grep -q good "$MARKS/prefix/data"
    experiments: 5s
"""


def prepare(project, build):
    (project.marks / "prefix").mkdir()
    project.pipeline(PIPELINE.format(build=f'echo >> "$MARKS/builds"; {build}'))
    project.write("install.sh", 'target=$MARKS/prefix\ninstall -m 644 data "$target"')
    project.write("Makefile", "PREFIX ?= $(MARKS)/prefix\ninstall:\n\tcp data $(PREFIX)/data")
    project.write("data", "good")
    project.commit()
    project.write("data", "broken")


@pytest.mark.parametrize("build", ['cp data "$MARKS/prefix/"', "bash install.sh", "make install"])
def test_the_base_does_not_overwrite_an_install_and_a_rerun_repeats_it(on_local, build):
    prepare(on_local, build)
    job = on_local.run(expect=1).job("unit")
    assert "build installs" in job["verdict"]["summary"]
    assert (on_local.marks / "prefix/data").read_text() == "broken"
    on_local.write("../marks/prefix/data", "good")  # as by a run of another branch
    assert on_local.run(expect=1).states() == {"build": "passed", "unit": "failed"}
    assert len(on_local.mark("builds")) == 2


def test_an_install_that_goes_unseen_is_repeated_after_the_base_has_run(on_local):
    on_local.write("install.py", "import os, shutil; shutil.copy('data', os.environ['MARKS'] + '/prefix')")
    prepare(on_local, "python3 install.py")
    for _ in range(2):
        assert on_local.run(expect=1).states()["build"] == "passed"


def test_a_report_that_is_copied_out_is_no_install(on_local):
    prepare(on_local, 'date > report; cp report "$MARKS/prefix/"')
    assert "installs" not in on_local.run(expect=1).job("unit")["verdict"]["summary"]
    assert on_local.run(expect=1).states()["build"] == "reused"


def test_an_old_program_in_the_checkout_does_not_stand_in_for_one_that_the_build_lacks(on_local):
    on_local.pipeline("stages:\n  unit: {steps: [mkdir build; touch build/other, tool]}")
    on_local.write(".gitignore", "build")
    on_local.write("build/tool", "#!/bin/sh").chmod(0o755)
    on_local.commit()
    on_local.env["PATH"] = f"{on_local.root}/build:/usr/bin:/bin"
    on_local.run(expect=1)
    assert "tool: command not found" in on_local.log("unit")
