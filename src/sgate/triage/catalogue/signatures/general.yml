# Forms that no single tool owns.
signatures:
  - id: fatal-message
    pattern: '(?:^|\s)(?:fatal|FATAL|Fatal|CRITICAL)(?: error| ERROR| Error)?: \S'
    category: unknown
    kind: error
    precedence: 18
    matches: 'FATAL ERROR: mesh has no cells'

  - id: exit-status
    pattern:
      - '(?:[Ee]xited|[Ff]ailed|ended|finished|terminated) with (?:exit |error |return )?(?:code|status):? -?[1-9]\d*'
      - '^exit status [1-9]\d*$'
      - '^\W*(?:Job )?(?i:exit ?(?:code|status)|exit_status) *[:=]\s*[1-9]\d*(?::\d+)?$'
      - '^\W*(?:Job )?State *[:=] *FAILED\b'
      - 'Command did not exit successfully'
      - 'Child return code was: [1-9]'
    role: exit
    precedence: 20
    matches: ['job 52 ended with status 1', '   Exit Status:    2', 'ExitCode : 2:0']
    misses: ['job 52 ended with status 0', 'ExitCode : 0:0']

  - id: retry-succeeded
    pattern:
      - '(?i)\b(?:succeeded|successful|recovered|restored|connected|completed?|ok) (?:on|after) (?:attempt|retry|try|\d+ (?:attempts|retries|tries))'
      - '(?i)\b(?:attempt|retry) \d+(?:/\d+| of \d+)?:? (?:succeeded|ok)\b'
      - '(?i)\bretry succeeded'
      - '^Successfully installed \S'
      - 'Status: Downloaded newer image for'
      - '‘.*’ saved \[\d+'
    role: recovery
    matches: 'upload succeeded on attempt 3'

  - id: fallback
    pattern:
      - '(?i)\bfall(?:ing|s)? ?back (?:to|on)\b'
      - '(?i)\bcontinuing (?:without|anyway)\b'
      - '(?i)\busing (?:the |a )?(?:local |cached |local cached )(?:copy|version)'
      - '(?i)\btrying (?:the )?(?:next|another) (?:mirror|url|source|server)'
    role: recovery
    matches: 'no InfiniBand device; falling back to TCP'

  - id: nothing-wrong
    pattern: '(?i)\b(?:0|no) (?:errors?|failures?)(?: found| detected| reported)?(?:, 0 warnings?)?\.?$'
    role: harmless
    precedence: 21
    matches: 'check finished: 0 errors'
