# Any program's words for a failure. They decide only when no tool's own message does, and never blame the cluster.
defaults: {role: consequence}
signatures:
  - id: something-missing
    pattern:
      - '(?i)\b(?:error|fatal)\b.*(?:no such file or directory|permission denied|operation not permitted)'
      - '(?i)\b(?:error|fatal)\b.*\b(?:file|directory|folder|path|dataset|checkpoint|executable)\b.{0,120}(?:does not exist|doesn''t exist|not found|is missing)'
      - '(?i)\b(?:error|fatal)\b.*\b(?:cannot|can''t|could not|unable to|failed to) (?:open|find|locate|read) (?:the )?(?:\w+ )?(?:file|directory|executable)\b'
      - '\b(?:open|mkdir|stat) /\S+: (?:permission denied|no such file or directory)'
      - 'fatal: (?:not a git repository|destination path ''.*'' already exists)'
      - '(?i)^(?:cannot|can''t|could not|unable to|failed to) (?:open|find|locate) (?:the )?(?:\w+ )?(?:file|directory)\b'
      - '^Skipping ''.*'' which didn''t exist, or couldn''t be read'
      - '(?i)^(?:cannot|can''t|could not|unable to) read (?:the )?(?:\w+ )?file\b'
    category: config
    kind: path
    precedence: 37
    scope: tooling
    fix: Check the path and its permissions on the machine where the job runs.
    matches:
      - 'ERROR: input file /scratch/mesh.h5 does not exist'
      - 'Error: cannot open input file reads.fa'

  - id: something-misconfigured
    pattern:
      - '(?i)\b(?:error|fatal)\b.*\b(?:unknown|invalid|unrecognized|unsupported|missing required) (?:option|flag|parameter|keyword|setting|configuration)\b'
      - '(?i)\b(?:error|fatal)\b.*\b(?:must be specified|must specify|is not installed|authentication failed|not authorized|access denied|invalid API key|token (?:has )?expired)\b'
      - '(?i)\b(?:failed|unable) to (?:check ?out|obtain) an? licen[cs]e|no valid licen[cs]e|licen[cs]e (?:has )?expired'
      - '(?i)\balready exists\b.*(?:--force|--overwrite|choose (?:another|a different))'
      - '(?i)^\W*(?:error|fatal)\b.*\b(?:invalid|unknown|supplied on) command.line\b'
    category: config
    kind: settings
    precedence: 37
    scope: tooling
    matches: 'ERROR: Unknown option --with-cuda'

  - id: memory-mentioned
    pattern:
      - '\bENOMEM\b'
      - '(?:[Ee]rror|ERROR|[Ff]ailed|[Kk]illed)\b.* OOM\b'
    category: memory
    kind: host-memory
    precedence: 38
    fix: Ask for more memory, or use less.
    matches: 'Error: spawn ENOMEM'

  - id: result-differs
    pattern:
      - '(?i)\b(?:performance|perf|accuracy|throughput|latency) regression(?::| of | detected| found| in )'
      - '(?i)\b(?:data|result|output|value) mismatch (?:at|in|on|for)\b'
      - '(?i)\b(?:results?|outputs?|values?) (?:differs? (?:from|at)|do(?:es)? not match)\b'
      - '^Files \S+ and \S+ differ$'
      - '(?i)\b(?:solution|solver|simulation|model) (?:has )?(?:diverged|blew up|became unstable)|failed to converge|CFL (?:condition )?violat'
      - '(?i)\b(?:accuracy|score|bandwidth|throughput)\b.{0,40}\bbelow (?:the )?(?:threshold|baseline|minimum|reference)'
      - '(?i)\bsize limit (?:has |was )?(?:been )?exceeded'
    unless: '(?i)\bno (?:\w+ )?(?:regression|mismatch)|warning'
    category: code
    kind: wrong-result
    precedence: 36
    matches: 'all_to_all: performance regression of 27% against the baseline'
    misses: 'no performance regression detected'

  - id: check-failed
    pattern:
      - '^\W*(?:Test(?: result:)?|TEST|Result =) (?:FAIL(?:ED)?|[Ff]ailed)\b'
      - '(?i)\b(?:style|format(?:ting)?|lint|copyright|licen[cs]e|header|spell(?:ing)?|ABI) check (?:has )?failed'
      - '(?i)(?:copyright|licen[cs]e) (?:header|notice) (?:is )?missing|missing (?:copyright|licen[cs]e) (?:header|notice)'
      - '^\S+ {2,}(?:FAIL(?:ED)?|REGRESS(?:ED|ION))(?::|$| {2})'
      - '\*\*\* FAILED test case \d'
      - '(?i)\b(?:introduc(?:es|ing)|detected|found) (?:\d+ )?(?:backwards?.incompatible|breaking) changes?\b'
      - '^\S+ {2,}IMPROVED: .*\bexpected='
    category: code
    kind: test
    precedence: 35
    matches: 'Result = FAIL'

  - id: crash-mentioned
    pattern:
      - '(?:[Ee]rror|ERROR|[Ff]atal|FATAL)\b.*\bSIG(?:SEGV|FPE|ABRT)\b'
      - '(?i)\b(?:index|subscript) (?:\S+ )?(?:is )?out of (?:bounds|range)\b'
      - '(?i)\b(?:error|fatal)\b.*\b(?:stack overflow|null pointer|division by zero|integer overflow)'
      - '^=   EXIT CODE: (?:134|136|139|11|6)$'
      - 'the monitored command dumped core'
    category: code
    kind: crash
    precedence: 36
    matches: 'ERROR: caught SIGFPE in flux()'

  - id: gave-up-waiting
    pattern:
      - '(?i)\btimed out(?: waiting| while| in \d| \(|[.!]|$)'
      - '(?i)\btime-?out (?:after \d|expired|exceeded|reached)'
      - '(?i)\b(?:did not|didn''t) (?:finish|complete|exit) (?:with)?in \d'
      - '(?i)\bno (?:progress|output|heartbeat) (?:for|in) \d'
      - '(?i)\b(?:exceeded|reached|hit) (?:the |its )?(?:time ?limit|wall[ -]?(?:clock|time)|deadline|time budget)'
      - '(?i)\b(?:time ?limit|wall[ -]?time(?: limit)?) (?:was |has been )?(?:exceeded|reached)'
      - '(?i)\b(?:appears|seems) to (?:be|have) (?:hung|stuck|deadlocked)'
      - '(?i)\bkill(?:ing|ed)\b.{0,30} after \d+ ?(?:s\b|sec|min)'
      - '^\W*TIMEOUT: \S'
      - '(?i)\b(?:hang|stall) detected'
      - '\bCompleted \(Timeout\)'
    unless: '(?i)\b(?:if|set|default|retry\w*)\b|\bwill time|\b(?:0|no) (?:\w+ )?(?:timed out|hang)|: (?:no|false)$|(?:connection|read|request|ping) time[d ]*out'
    category: timeout
    kind: unclear
    precedence: 38
    matches: 'watchdog: no progress for 900 s, aborting'
    misses: 'the job will timeout after 60 minutes'
