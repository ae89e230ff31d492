"""`benchmark-output` and `weak-benchmark`: a benchmark whose results are not read, or cannot show a loss."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator

from sgate.lint.linted_job import JobScript, LintedJob
from sgate.lint.shell.commands import commands_of
from sgate.lint.shell.syntax import UNKNOWN
from sgate.model.finding import Finding, Severity
from sgate.protocol.benchmarks.records import Benchmark

_FILE_OPTIONS = {
    "google-benchmark": "--benchmark_out",
    "pytest-benchmark": "--benchmark-json",
    "nvbench": "--json",
}
_STANDARD_OUTPUT = ("-", "stdout", "/dev/stdout")


def check_benchmark(linted: LintedJob) -> Iterator[Finding]:
    """Checks the job's benchmark, if it has one."""
    if not (benchmark := linted.job.work.benchmark):
        return
    if not linted.whole_node:
        message = f"Stage {linted.job.stage} measures on nodes that other jobs may use, which adds noise."
        fix = "Remove what lets them in, or set `exclusive: true` over a default."
        yield Finding("weak-benchmark", Severity.WARNING, linted.line("exclusive", "sbatch"), message, fix)
    if benchmark.threshold >= 1:
        message = "No rate can lose 100% or more, so this `threshold` gates only times."
        fix = "Write the loss that fails the job, and not the ratio: 50%, not 150%."
        line = linted.yaml.at("benchmark", "threshold").line
        yield Finding("weak-benchmark", Severity.WARNING, line, message, fix)
    for script in linted.scripts:
        if script.kind == "benchmark" and (problem := _unread_output(benchmark, script)):
            yield Finding("benchmark-output", Severity.WARNING, script.source.line_at(0), *problem)


def _unread_output(benchmark: Benchmark, script: JobScript) -> tuple[str, str] | None:
    """A message and a fix, if the command's results do not seem to be where sgate reads them."""
    if not (option := _FILE_OPTIONS.get(benchmark.format)):
        return None
    text = script.source.text
    commands = commands_of(text, {})
    written = next(filter(None, (command.option(option) for command in commands)), None)
    if benchmark.file:
        is_found = not written or UNKNOWN in written or posixpath.basename(benchmark.file) in text
        message = f"The command writes to {written}, but `file` is {benchmark.file}."
        return None if is_found else (message, "Give both the same path.")
    # Google Benchmark's table is read too, and a later command may print the file.
    if benchmark.format == "google-benchmark" or not commands or written in _STANDARD_OUTPUT:
        return None
    if written and commands[-1].option(option):
        return f"The results go to the file of {option}, but sgate reads the standard output.", "Set `file`."
    name, path = commands[-1].name, commands[-1].path
    is_built = path.find("/") > 0 and "." not in name  # not a script, nor a tool of the system
    is_the_program = is_built if benchmark.format == "nvbench" else name == "pytest"
    if not written and is_the_program:
        message = f"Without {option}, {name} prints only a table, which `{benchmark.format}` does not read."
        return message, f"Add `{option} bench.json`, and set `file: bench.json`."
    return None
