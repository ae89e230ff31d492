"""`parallel-jobs`: more processes or threads than the job has CPUs."""

from __future__ import annotations

import re
from collections.abc import Iterator

from sgate.lint.shell.commands import ShellCommand
from sgate.lint.shell.script import Script, ScriptContext
from sgate.lint.shell.syntax import UNKNOWN, text_of
from sgate.model.finding import Finding, Severity

_OPTIONS = {
    **dict.fromkeys(("make", "gmake", "ninja", "cargo", "bazel", "scons", "spack"), "-j --jobs"),
    "meson": "-j --jobs --num-processes",
    **dict.fromkeys(("cmake", "ctest"), "-j --parallel"),
    **dict.fromkeys(("pytest", "py.test"), "-n --numprocesses"),
    "parallel": "-j --jobs",
}
_COUNT_VARIABLES = re.compile(
    "MAX_JOBS|CARGO_BUILD_JOBS|(CMAKE_BUILD|CTEST)_PARALLEL_LEVEL|(OMP|MKL|OPENBLAS)_NUM_THREADS"
    "|MESON_(TESTTHREADS|NUM_PROCESSES)"
)
_OPTION_VARIABLES = {"MAKEFLAGS": "-j|--jobs", "PYTEST_ADDOPTS": r"(?<!\S)-n|--numprocesses"}
_NODE_CPU_COUNT = re.compile("nproc +--all|/proc/cpuinfo")
_BUILD_SCRIPT = re.compile(r"[\w-]*build[\w-]*\.(sh|py)")
_MAKES = ("make", "gmake")
_HARMLESS_JOBS = 4  # without `cpus` Slurm grants one core, on which so few do no harm
_TEST_RUNNERS = ("pytest", "py.test", "ctest")  # their tests would share that core, and may time out
_FIX = 'Use "$SGATE_CPUS" for the number, or set `cpus`.'


def check_command(command: ShellCommand, script: Script, context: ScriptContext) -> Iterator[Finding]:
    """Checks the number of parallel jobs that a build or test tool is given, as in `make -j64`."""
    options = "-j --jobs" if _BUILD_SCRIPT.fullmatch(command.name) else _OPTIONS.get(command.name)
    if not options or context.cpus is None or "srun" in command.through:
        return
    if command.name in _MAKES:  # -sj8 is -s -j8
        words = (re.sub("^-[BeiknrsSw]+j", "-j", word) for word in command.arguments)
        command = command._replace(arguments=tuple(words))
    line, count = script.line_at(command.node.start_byte), command.option(*options.split())
    if command.name in _MAKES and count is not None and re.match(r"$|[a-zA-Z]", count):
        if command.option("-l", "--load-average", "--max-load") is None:
            message = f"`{command.name} -j` without a number starts every job at once, whatever the CPUs."
            yield Finding("parallel-jobs", Severity.WARNING, line, message, _FIX)
    elif count == UNKNOWN and not context.whole_node and _NODE_CPU_COUNT.search(text_of(command.node)):
        message = f"{command.name} is given the number of the node's CPUs, not of the job's."
        yield Finding("parallel-jobs", Severity.WARNING, line, message, 'Use "$SGATE_CPUS".')
    elif count in ("auto", "logical") and context.cpus == 0 and not context.whole_node:
        message = f"`{command.name} -n {count}` has one worker a CPU, but the stage sets no `cpus`."
        yield Finding("parallel-jobs", Severity.WARNING, line, message, "Set `cpus`.")
    elif count:
        yield from _check_count(command.name, count, line, context)


def check_variable(name: str, value: str, line: int, context: ScriptContext) -> Iterator[Finding]:
    """Checks a variable that sets a number of jobs or threads, such as OMP_NUM_THREADS."""
    if name in _OPTION_VARIABLES and (match := re.search(rf"(?:{_OPTION_VARIABLES[name]})[= ]?(\d+)", value)):
        yield from _check_count(name, match[1], line, context)
    elif _COUNT_VARIABLES.fullmatch(name):
        yield from _check_count(name, value, line, context)


def _check_count(who: str, count: str, line: int, context: ScriptContext) -> Iterator[Finding]:
    cpus = context.cpus
    harmless = 1 if who.lower().startswith(_TEST_RUNNERS) else _HARMLESS_JOBS
    if cpus is not None and re.fullmatch("[0-9]{1,9}", count) and int(count) > (cpus or harmless):
        has = f"has {cpus} CPU{'s' * (cpus > 1)}" if cpus else "sets no `cpus`, so it may get only one"
        message = f"{who} asks for {count} parallel jobs, but the stage {has}."
        yield Finding("parallel-jobs", Severity.WARNING, line, message, _FIX)
