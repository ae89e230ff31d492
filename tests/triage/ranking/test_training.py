"""How the training script reads labelled logs. Fitting needs SciPy, which the tests do without."""

import json

from benchmarks.labelled_logs import read_set
from scripts.training.readings import case_with, matching_patterns, read_log, readings_of

COMPILER = "pool.c:8:2: error: 'limit' undeclared"
LINKER = "pool.c:(.text+0x4a): undefined reference to `drain'"


def test_a_pattern_of_one_project_is_hidden_and_one_of_many_is_not(tmp_path):
    cases = [
        {"id": f"{project}{number}", "project": project, "log": f"cc\n{line}", "evidence": [line]}
        for project, line in [("a", LINKER), *((name, COMPILER) for name in "bcde")]
        for number in range(4)
    ]
    (tmp_path / "set.jsonl").write_text("".join(f"{json.dumps(case)}\n" for case in cases))
    logs = read_set(tmp_path / "set.jsonl", tmp_path)
    readings = readings_of(logs, list(map(matching_patterns, logs)))

    def matched(position):
        return [bool(case_with(read_log(logs[position]), kept).matches) for kept in readings[position]]

    assert matched(0) == [True, False, False]
    assert matched(-1) == [True, True, False]
