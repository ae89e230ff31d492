"""The bash code around a `setup`, which sources it and then gives the command a shell that it can rely on."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from typing import NamedTuple

MARK = b"\x1esgate-setup "  # starts a line of output that tells the runner how far the setup has come


class SetupFile(NamedTuple):
    """The site's or the stage's `setup`, written to a file."""

    owner: str  # "site" or "stage"
    path: str  # as the command sees it
    text: str


# `set -e` would stop at the harmless failures that profiles and vendors' scripts are full of. So a trap takes
# its place, and passes over those: outside the project, only the commands that load software count.
_FUNCTIONS = r"""
_sgate_say() { printf '\036sgate-setup %s %s\n' "$1" "$2" >&"$_sgate_fd"; }
_sgate_is_inside() {  # by whichever links the path leads to the workspace
    local path=$1
    until [[ $path != /* || $path -ef $_sgate_workspace ]]; do path=${path%/*}; done
    [[ $path == /* ]]
}
_sgate_is_substituted() {  # within `$(...)`, where a shell above this one reads the output
    local pid=$BASHPID stat fd
    [[ -p /dev/fd/1 && ! /dev/fd/1 -ef /dev/fd/$_sgate_fd ]] || return
    sleep 0.1  # in a pipeline, too, that shell holds the pipe until the next command has started
    while [[ $pid != "$$" ]] && IFS= read -r stat <"/proc/$pid/stat"; do
        stat=${stat##*) ? } pid=${stat%% *}
        for fd in "/proc/$pid/fd/"*; do
            if [[ $fd != */[12] && $fd -ef /dev/fd/1 ]]; then return 0; fi
        done
    done
    return 1
}
_sgate_error() {
    local status=$1 file=${BASH_SOURCE[1]-} lines=() line strict=1 frame folder
    local sets='^[[:space:]]*set +([-+])([a-z]*e|o +errexit)'
    local loads='(^|[;&{]|(^|[;[:space:]])(then|do|else)[[:space:]])[[:space:]]*'
    loads+='((module|ml|spack|conda|mamba|micromamba)[[:space:]]'
    loads+='|(source|[.]) +([^;]*/)?activate[^[:alnum:]./])'
    local evaluates='(eval +"?[$]|(source|[.]) +<)[(]'
    [[ $file != environment && $file != main && -n $file ]] || return 0
    for folder in "$PWD" "${OLDPWD-}" "$_sgate_folder" "$_sgate_workspace"; do  # it may have changed folder
        if [[ $file != /* && -f $folder/$file ]]; then file=$folder/$file; fi
    done
    if [[ -f $file ]]; then mapfile -t -n "${BASH_LINENO[0]}" lines <"$file"; fi
    for line in ${lines[@]+"${lines[@]}"}; do
        if [[ $line =~ $sets ]]; then [[ ${BASH_REMATCH[1]} == - ]] && strict=1 || strict=; fi
    done
    case $file in
        */etc/conda/* | */share/spack/*) strict= ;;
        [!/]* | "${BASH_SOURCE[0]%/*}"/*) ;;
        *) _sgate_is_inside "$file" || [[ "${line-} " =~ $loads ]] || strict= ;;
    esac
    [[ -n $strict || $- == *e* ]] || return 0
    # Nothing else would notice that the program in `eval "$(conda shell.bash hook)"` has failed.
    if [[ $BASH_SUBSHELL != 0 && ! ${line-} =~ $evaluates ]]; then
        _sgate_is_substituted || exit "$status"  # as under `set -e`, `( ... )` stops and `$(...)` goes on
        return 0
    fi
    for ((frame = ${#BASH_SOURCE[@]} - 1; frame > 0; frame--)); do
        if [[ ${BASH_SOURCE[frame]} == "$_sgate_file" ]]; then
            _sgate_say line "${BASH_LINENO[frame - 1]}"
            break
        fi
    done
    if [[ $BASH_SUBSHELL != 0 ]]; then kill -USR1 $$; fi
    exit "$status"
}
_sgate_trap='{ _sgate_error $?; } 2>/dev/null'
_sgate_watch='{ set -E; trap "$_sgate_trap" ERR; } 2>/dev/null'  # also after each file, which may set its own
_sgate_workspace=$SGATE_WORKSPACE _sgate_folder=$PWD _sgate_hook=${PYTHONPATH%%:*} _sgate_paths=()
"""
# These commands are shell functions. A shell inherits them only from a bash that has exported them.
_MODULE = r"""
if ! type module >/dev/null 2>&1; then
    for _sgate_init in "${MODULESHOME-/none}/init/bash" /etc/profile.d/{*lmod*,*modules*}.sh; do
        if [[ -r $_sgate_init ]] && { . "$_sgate_init" || :; type module >/dev/null 2>&1; }; then break; fi
    done
fi
"""
_CONDA = r"""
declare -F NAME >/dev/null || NAME() {
    local hook program
    program=$(type -P NAME) || program=${VARIABLE:-NAME}
    if [[ ${1-} != *activate ]]; then command "$program" "$@"; return; fi
    hook=$(command "$program" ARGUMENTS) || return
    unset -f NAME; eval "$hook"; NAME "$@"
}
"""
_HOOKS = {
    "conda": ("CONDA_EXE", "shell.bash hook"),
    "mamba": ("MAMBA_EXE", "shell hook --shell bash"),
    "micromamba": ("MAMBA_EXE", "shell hook --shell bash"),
}
_GO_BACK = 'cd "$_sgate_folder"'
_STAY_INSIDE = f'_sgate_is_inside "$PWD" || {_GO_BACK}'  # else it might test the live checkout
_HOOK_IN_FRONT = """\
if [[ $_sgate_hook == */python-hook* && ${PYTHONPATH-}: != "$_sgate_hook":* ]]; then
    export PYTHONPATH=$_sgate_hook${PYTHONPATH:+:$PYTHONPATH}
fi"""
_LOADS = (
    r"(module +(load|add|switch|swap|restore|purge|use)|ml|spack +load|\w+( +env)? +activate|source|\.|cd)"
)
_WORDS = (
    r"( (?!.*/dev/null)[^\n|&;#<\\]*)?"  # with its errors hidden, a command is likely meant to be optional
)
_CHAIN = re.compile(rf"(?m)(?<![&|\\]\n)^ *{_LOADS}{_WORDS}(&& *({_LOADS}|export|echo){_WORDS})+$")
# A pytest that was there before a setup brought another Python belongs to the old one.
CHOOSE_PYTEST = """\
if command -v pytest >/dev/null; then set -- pytest; else set -- python3 -m pytest; fi
for _sgate_path in ${_sgate_paths[@]+"${_sgate_paths[@]}"}; do
    [[ $(PATH=$_sgate_path; type -P python3) == "$(type -P python3)" ]] && continue
    [[ $(PATH=$_sgate_path; type -P pytest) != "$(type -P pytest)" ]] || set -- python3 -m pytest
done"""


def before_command(files: Sequence[SetupFile], library_path: Sequence[str]) -> str:
    """The code that sources the files, and ends the shell if one fails. It reports in lines with `MARK`."""
    lines = ["set +e", _FUNCTIONS, "exec {_sgate_fd}>&1", "trap 'exit 1' USR1"]
    for file in files:
        has_own_trap = re.search(r"(?m)\btrap\s.*\bERR\b", file.text)
        lines += [
            f"_sgate_say start {file.owner}",
            *_commands_for(file.text),
            f'_sgate_file={shlex.quote(file.path)} _sgate_paths+=("$PATH")',
            "set -e" if has_own_trap else 'eval "$_sgate_watch"; trap "$_sgate_watch" RETURN',
            '. "$_sgate_file"',
            "{ _sgate_status=$?; set +eEu",  # in a group, so that `set -x` does not show this code
            '[[ $_sgate_status == 0 ]] || exit "$_sgate_status"',
            "" if has_own_trap else "trap - ERR RETURN",
            "" if file.owner == "stage" and "IFS=" in file.text else r"IFS=$' \t\n'",
            _GO_BACK if file.owner == "site" else _STAY_INSIDE,
            "} 2>/dev/null",
        ]
    # What a script that it sourced has set is not meant for the steps.
    wants_nounset = files[-1].owner == "stage" and re.search(r"\bset\s+(-\w*u|-o nounset)", files[-1].text)
    lines += ["{", *_repairs(library_path), '_sgate_say end "$PATH"', "exec {_sgate_fd}>&-"]
    if not any("USR1" in file.text for file in files):  # Slurm's --signal is often trapped so
        lines.append("trap - USR1")
    lines += [f"set -e{'u' if wants_nounset else ''} -o pipefail --", "} 2>/dev/null"]
    return "\n".join(lines) + "\n"


def before_shell(files: Sequence[SetupFile], library_path: Sequence[str]) -> str:
    """The same for `sgate shell`, which must open even if the setup is what failed."""
    lines = [_FUNCTIONS, 'exit() { return "${1-0}"; }']
    for file in files:
        lines += [
            *_commands_for(file.text),
            f'. {shlex.quote(file.path)} >&2 || echo "sgate: the {file.owner}\'s setup failed" >&2',
            _GO_BACK if file.owner == "site" else _STAY_INSIDE,
        ]
    return "\n".join([*lines, "unset -f exit", "set +eu", *_repairs(library_path)]) + "\n"


def shell_starter(rc_file: str) -> tuple[str, ...]:
    """A command prefix that sources `rc_file` first. A bash on a terminal does so after ~/.bashrc."""
    interactive = "<(printf '[[ ! -r ~/.bashrc ]] || . ~/.bashrc; . %q' \"$0\")"
    script = f'if [[ $* == bash && -t 0 ]]; then exec "$BASH" --rcfile {interactive}; fi\n'
    script += '_sgate_argv=("$@"); set --; . "$0"; exec "${_sgate_argv[@]}"'
    return ("bash", "-c", script, rc_file)


def as_sourced(text: str) -> str:
    """The text of a setup's file, in which `&&` does what people mean by it.

    A last line such as `[ -f X ] && source X` does not fail it if there is no X. But any line such as
    `module load X && conda activate Y` does, though `set -e` would pass over all but its last command.
    """
    text = _CHAIN.sub(_failing_as_a_whole, text)
    is_guarded = re.search(r"(?:^|[;\n])\s*(\[|test\s)[^&|\n]*&&(?:(?!&&)[^\n])*\s*\Z", text[-4096:])
    return f"{text}\n:\n" if is_guarded else f"{text}\n"


def _failing_as_a_whole(chain: re.Match[str]) -> str:
    """The line with `|| false` added, unless it ends inside a quote, a bracket or a here-document."""
    text = chain.string[: chain.end()]
    code = re.sub(r"""\\.|'[^']*'|"(\\.|[^"\\])*"|(?<!\S)#[^\n]*""", "", text, flags=re.DOTALL)
    is_open = re.search(r"""['"]|<<""", code) or code.count("(") > code.count(")") or code.count("`") % 2
    return chain[0] if is_open else f"{chain[0]} || false"


def _commands_for(text: str) -> list[str]:
    """The code that defines `module` and `conda`, if the text may need them."""
    sources = re.search(r"(^|[\s;&])(source|\.)\s", text)  # a file, which may call any of them
    found = [_MODULE] if sources or re.search(r"\b(module|ml)\s", text) else []
    for name, (variable, arguments) in _HOOKS.items():
        code = _CONDA.replace("NAME", name).replace("VARIABLE", variable).replace("ARGUMENTS", arguments)
        if re.search(rf"(?<![\w/]){name}\s+activate\b", text):
            found.append(code)
        elif sources:  # it may ask whether there is one
            found.append(f"if type -P {name} >/dev/null; then {code}fi")
    return found


def _repairs(library_path: Sequence[str]) -> list[str]:
    """The code that puts sgate's own folders back into the search paths that a setup has replaced."""
    appended = (
        f"[[ :${{LD_LIBRARY_PATH-}}: == *:{folder}:* ]] || "
        f"export LD_LIBRARY_PATH=${{LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}}{folder}"
        for folder in map(shlex.quote, library_path)
    )
    return [_HOOK_IN_FRONT, *appended]
