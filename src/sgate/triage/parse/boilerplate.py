"""Knows the lines that a job prints whether or not its program ran, and which so show no work."""

from __future__ import annotations

from sgate.host.scan.patterns import any_of

_BOILERPLATE = any_of(
    # The rest of a message of Lmod, Environment Modules or conda
    r"\s*(?:\"\S+\" ?)+$|Please check the spelling|It is also possible|Also make sure|#%Module|Try: \"module",
    r"While processing the following|Executing this command|\s*Module fullname|\s+\S+ +/\S+\.lua$",
    r"The following (?:have|modules|dependent)|Inactive Modules|Activating Modules|Due to MODULEPATH",
    r"Currently Loaded|Resetting modules|Lmod is |(?:Unl|L)oading [\w.+-]+/\S+$|\s*Loading requirement",
    r"\s*\(Use \"module|\s*\$ |\s*Or load any one|\s+- \w+$|To initialize your shell|Currently supported",
    r"See 'conda|IMPORTANT: You may|You can list all|\s*HINT: |\s+\d+\) ",
    # What a script says whatever has happened
    r"(?i:\W*(?:\w+ ){0,3}(?:done|(?:finish|complet|end|start)\w*|elapsed|duration|exit code)\b.{0,60}$)",
    r"(?:real|user|sys)\s+\d|\w{3},? +\w+ +\w+ .*\d\d:\d\d|\W*$",
    # Reports on the job: of `time -v`, nvidia-smi, `scontrol show job`, `env`, rsync and `cp -v`
    r"\t[A-Z][\w ()/:-]+: [\d:.%]+$|\tCommand being timed|\|.*(?:Default|Disabled|N/A|MiB|Off| M\.) +\|$",
    r"\| +(?:NVIDIA-SMI|GPU |Fan |ID |Processes:|No running)|\s*[A-Z][\w/:]+=\S*(?: [A-Z][\w/:]+=\S*)*$",
    r"sending incremental|sent [\d,.]+\w? bytes|total size is|'.*' -> '.*'$",
    # A stack, or a list of options
    r"\s+(?:File \"|at |from |#\d)|frame #|#\d|Traceback |\s*\[?--?[A-Za-z]|\[\S+:\d+\] ",
)


def is_boilerplate(text: str) -> bool:
    return bool(_BOILERPLATE.match(text))
