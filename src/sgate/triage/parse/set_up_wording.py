"""Tells by its words alone whether an error is about the job's set-up."""

from __future__ import annotations

from sgate.host.scan.patterns import any_of, compiled

_READ_CHARACTERS = 500

_FILE = (
    r"(?:(?i:\b(?:files?|director(?:y|ies)|dir|folders?|paths?|checkpoints?|databases?|executable|library)\b"
    r"|\w_(?:file|dir|path)\b)|(?<![\w/])(?:[.~]*/[\w.-]+|\.)/"
    r"|\w\.(?:csv|tsv|txt|dat|json|ya?ml|xml|h5|nc|pth?|ckpt|pkl|np[yz]|mat|rds|gz|in|inp|input|nml)\b)"
)
_WORKERS = r"(?:MPI )?(?:process(?:es|ors)|procs|ranks|tasks|workers|cores|GPUs?)\b"
_OF_A_FILE = (
    rf"{_FILE}.{{0,200}}(?i:(?:not|n't) (?:(?:seem to )?exist|(?:be )?(?:found|opened|located|present)))",
    rf"{_FILE}.{{0,200}}(?i:is missing|already exists)|(?i:\bpath \S+ is (?:not |in)valid)",
    r"(?i:(?:n't|not|unable to|failed to|error) (?:find|found|locate|open)(?:ing)?\b|\bmissing|\bno valid)"
    rf".{{0,60}}{_FILE}",
    rf"(?i:\bno (?:\S+ ){{1,4}}found (?:in|at|under)\b|\bfound (?:no|0) \w+).{{0,30}}{_FILE}",
    r"(?i:\bno (?:\w+ ){0,2}files? (?:to open|found|match|were)|\bmatched no files)",
    r"(?i:no such file|permission denied|\bnot a (?:valid )?(?:file|directory)\b)",
    r"(?i:\bnon-?existent (?:file|dir)|\bno (?:input file|executable found)|\b(?:not|n't) have permission)",
    r"(?i:\berror opening\b|(?:n't|not|unable to|failed to) load (?:\w+ )?(?:library|shared object))",
)
_OF_SOFTWARE = (
    r"(?i:\bnot (?:be )?installed\b|\b(?:pip|conda) install\b|\b(?:up|down)grade \S+ to\b)",
    r"(?i:\b(?:please|you need to) (?:(?:re)?install|download|log ?in|export|upgrade)\b)",
    r"\bnot (?:found )?(?:in|on) \$?PATH|(?i:\b(?:numpy|CUDA|GPUs?) (?:is |are )?not available)",
    r"(?i:(?:not|n't) (?:(?:been )?(?:compiled|built) with|have \w+ built in)\b|\bversion incompatib)",
    r"(?i:\brequires? (?:\S+ ){1,2}(?:version|>=) ?\d|\bCUDA setup failed)",
    r"(?:Error|Exception): .*\bcould not be found$|\bmatches no installed packages|\bNo such kernel named",
    r"\d or (?:higher|later|newer|above) is (?:required|needed)",
)
_OF_A_SETTING = (
    r"(?i:\benv(?:ironment)? var|\bapi[ _]key\b|\baccess token\b|\btoken is required|\bnot logged in\b)",
    r"(?i:\blicen[cs]e(?:d to| file)|\bmust be (?:run as |the )?root\b)|\bHTTP Error 40[13]\b",
    r"\b(?:[Ss]et|export) \$?[A-Z]{2,}_[A-Z_]+\b|\b[A-Z]{2,}_[A-Z_]+ (?:is |does )?not (?:set|defined|exist)",
    r"(?<![\w'-])--[a-z]{2}|(?i:\bcommand.line (?:argument|option|parameter)|\barguments? must be supplied)",
    r"(?i:^(?:error\W+)?(?:too few|not enough|(?:wrong|invalid) number of) arguments\b(?! (?:to|for|in)))",
    r"(?:Config(?:uration)?|Usage|Credentials?|Authentication)(?:Error|Exception)\b",
)
_OF_THE_ALLOCATION = (
    r"(?i:\bno (?:\w+ ){0,2}GPUs?\b|\b(?:CUDA|GPUs?) (?:is |are )?required|\binvalid device id\b)",
    r"(?i:\bonly (?:be used|supported|available) (?:on|with) (?:CUDA|GPU))",
    rf"(?i:\b(?:must|needs?|require[sd]?|run (?:\w+ )?with)\b.{{0,40}}\b(?:\d+|one|two|four) {_WORKERS})",
    rf"\bYou requested (?:gpu|.{{0,20}}\d+ {_WORKERS})",
    rf"(?i:\bnumber of {_WORKERS}.{{0,40}}\b(?:must|should|not|needs)\b)",
    rf"(?i:\b(?:too (?:few|many)|not enough|(?:invalid|wrong) number of) (?:{_WORKERS}|threads))",
    rf"(?i:\bdivisible by (?:\w+ ){{0,3}}{_WORKERS})",
)
_OF_THE_SET_UP = any_of(*_OF_A_FILE, *_OF_SOFTWARE, *_OF_A_SETTING, *_OF_THE_ALLOCATION)
_OF_THE_CODE = compiled(
    r"\b(?:Type|Key|Index|Name|Attribute|UnboundLocal|ZeroDivision|Syntax|Indentation|Method|UndefVar)Error"
    r"|NullPointer|argparse\.ArgumentError|\bCommand '|\bobject \S+ not found|\b[Cc]olumns?\b"
)
_GOES_ON = compiled(
    r"(?i)[,;.] +(?:so )?(?:(?:start|skipp|us|creat|download|(?:re)?build|continu|fall)ing|will)\b"
)


def speaks_of_set_up(message: str) -> bool:
    """Whether an error plainly says that a file, a package, a setting or a resource is lacking."""
    message = message[:_READ_CHARACTERS]
    return bool(_OF_THE_SET_UP.search(message)) and not (
        _OF_THE_CODE.search(message) or _GOES_ON.search(message)
    )
