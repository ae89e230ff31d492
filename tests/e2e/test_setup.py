import sys


def test_a_built_venv_is_activated_and_a_changed_setup_reuses_nothing(on_local):
    on_local.write("input", "")
    on_local.pipeline(f"""
        stages:
          build:
            inputs: input
            run: {sys.executable} -m venv --without-pip .venv
            artifacts: .venv
          test:
            needs: build
            inputs: input
            setup: source .venv/bin/activate
            run: |
              [[ $(python -c 'import sys; print(sys.prefix)') == "$SGATE_WORKSPACE/.venv" ]]
              echo "$SITE" >> "$MARKS/ran"
    """)
    on_local.cluster["setup"] = "SITE=1"
    on_local.run()
    assert on_local.run().states() == {"build": "reused", "test": "reused"}
    assert on_local.mark("ran") == ["1"]
    assert "  setup:\n    source .venv/bin/activate" in on_local.sgate("plan").stdout

    on_local.cluster["setup"] = "SITE=2\nno-such-module"
    job = on_local.run(expect=None).job("build")
    assert (job["verdict"]["category"], job["verdict"]["kind"], len(job["attempts"])) == (
        "config",
        "setup",
        1,
    )
    assert job["verdict"]["summary"].startswith("The site's `setup` exited with code 127 at its line 2")
