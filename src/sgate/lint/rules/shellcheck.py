"""`shellcheck`: runs ShellCheck on the scripts, and reports its warnings at their lines in the YAML."""

from __future__ import annotations

import json
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sgate.lint.shell.script import Script
from sgate.lint.shell.syntax import nodes_of
from sgate.model.finding import Finding, Severity

_TIMEOUT_S = 30
_MAX_SCRIPTS = 500
# The codes that are left out.
# It sees one script alone, so it cannot know which variables are set or used, what `source` reads,
# or that a failed `cd` ends the step.
_NEED_CONTEXT = "SC1090,SC1091,SC2034,SC2115,SC2153,SC2154,SC2164"
# A cell's values make comparisons and loops look constant.
_LOOK_CONSTANT = "SC2043,SC2050,SC2078,SC2157,SC2193,SC2194"
# Good advice for a library, but the usual and harmless way to write `-j $(nproc)`, `export A=$(b)`,
# `logs=($dir/*.log)` and `ports=($(b))`.
_STYLE = "SC2046,SC2155,SC2206,SC2207"
_GAVE_UP = 1072  # ends the messages about a script that does not parse


def shellcheck(scripts: Iterable[Script]) -> list[Finding]:
    """ShellCheck's findings, or none if it is not installed. Of a matrix it sees only the first cell."""
    distinct: dict[tuple[int, str], Script] = {}
    for script in scripts:
        distinct.setdefault((script.starts[0][1], script.template or script.text), script)
    chosen = [each for each in list(distinct.values())[:_MAX_SCRIPTS] if nodes_of(each.text)]
    comments = _comments(chosen) if chosen else []
    broken = {each["file"] for each in comments if each["code"] == _GAVE_UP}
    return [_finding(each, chosen[int(each["file"])], each["file"] in broken) for each in comments]


def _comments(scripts: list[Script]) -> list[dict[str, Any]]:
    options = ["--norc", "--shell=bash", "--format=json1", "--severity=warning"]
    options.append(f"--exclude={_NEED_CONTEXT},{_LOOK_CONSTANT},{_STYLE}")
    with tempfile.TemporaryDirectory() as folder:
        for number, script in enumerate(scripts):
            Path(folder, str(number)).write_bytes(script.text.encode())
        try:
            argv = ["shellcheck", *options, *map(str, range(len(scripts)))]
            done = subprocess.run(argv, cwd=folder, capture_output=True, timeout=_TIMEOUT_S)
            return list(json.loads(done.stdout)["comments"])
        except (OSError, subprocess.TimeoutExpired, ValueError):
            return []


def _finding(comment: dict[str, Any], script: Script, is_broken: bool) -> Finding:
    *above, line = script.text.split("\n")[: comment["line"]]
    before = "\n".join([*above, line[: comment["column"] - 1]])
    code = f"SC{comment['code']}"
    severity, key = (Severity.ERROR, "") if is_broken else (Severity.WARNING, code)
    message, fix = f"{code}: {comment['message']}", f"See https://www.shellcheck.net/wiki/{code}"
    return Finding("shellcheck", severity, script.line_at(len(before.encode())), message, fix, key=key)
