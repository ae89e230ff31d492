"""What jobs write cannot steer the terminal of whoever reads it."""

import contextlib
import os
import re

STEERING = "\x1b]52;c;ZWNobw==\x07\x1b]0;title\x1b\\\x1b[9;9H\x1bc\x9b9;9H"
FAILING = f"""
import sys
text = {STEERING!a}
open("kept" + text, "w").close()
with open("report.xml", "w") as report:
    report.write('<testsuite><testcase name="odd&#x9b;9;9H"><failure message="no"/></testcase></testsuite>')
print(f"\\x1b[31mred\\x1b[0m{{text}}")
sys.exit(f"RuntimeError: broken{{text}}")
"""


def on_terminal(project, *args):
    ours, theirs = os.openpty()
    process, screen = project.start(*args, stdout=theirs, stderr=theirs), b""
    os.close(theirs)
    with contextlib.suppress(OSError), open(ours, "rb", 0) as terminal:  # EIO: the command has ended
        while block := terminal.read(65536):
            screen += block
    process.wait()
    return screen.decode()


def test_only_colours_reach_a_terminal_and_a_pipe_gets_every_byte(on_local):
    on_local.write("fail.py", FAILING)
    on_local.pipeline(
        "stages:\n  a: {run: python3 fail.py, artifacts: [kept*], junit: report.xml, experiments: false}"
    )
    on_local.env |= {"TERM": "xterm", "NO_COLOR": ""}
    live = on_terminal(on_local, "run", "--detailed-log")
    assert "broken" in live
    assert not re.search("\x1b[]c]|\x1b.9;9H|[\x07\x9b]", live)
    log = on_local.status().job("a")["attempts"][0]["log"]
    commands = ("logs", "--follow"), ("status",), ("triage", log), ("report", "--junit", "-"), ("artifacts",)
    for command in commands:
        screen = on_terminal(on_local, *command)
        assert re.search("broken|kept|odd", screen)
        assert re.sub(r"\x1b\[[\d;]*m|\r\n|\t", "", screen).isprintable(), command
        assert command[0] != "logs" or "\x1b[31mred\x1b[0m" in screen
    assert STEERING in on_local.log("a")
