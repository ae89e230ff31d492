from sgate.protocol import codec
from sgate.runner.debug.shell import ShellSpec, address

# What the runner of 0.1.0 sends.
HELD = {
    "task": {
        "marker": "m.",
        "argv": ["bash"],
        "cwd": "/sgate/workspace",
        "ranks": [{"node": "n1", "variables": {"A": None}, "enter": ["enter"]}],
        "inherited": {"B": "b"},
        "variables": {"C": "c"},
        "library_path": ["/lib"],
        "request": None,
        "parallel": False,
        "mpi": None,
        "line_buffered": False,
        "cleanup_s": 0,
    },
    "door": {"enter": ["a"], "enter_terminal": ["b"], "devices": [], "passes_pmi": True, "is_srun": True},
}


def test_the_shell_understands_an_attempt_that_an_older_runner_holds():
    with_defaults = HELD | {"door": HELD["door"] | {"one_task": []}, "exchange": ""}
    assert codec.encode(codec.decode(ShellSpec, HELD)) == with_defaults
    assert address("") == "\0sgate-shell-e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
