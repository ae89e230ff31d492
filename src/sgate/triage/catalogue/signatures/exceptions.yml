# Uncaught errors in managed and scripting languages.
signatures:
  - id: assertion-error
    pattern:
      - '(?:^|\s)(?:\w+\.)*Assertion(?:Failed)?Error(?::|$| \[)'
      - '^E +assert '
      - '^E +Failed: (?!Timeout)'
      - '\bComparisonFailure: '
    unless: '^\s*(?:raise|except|throw|at) |^\S+\.py:\d+: \w+$'
    category: code
    kind: assertion
    precedence: 55
    matches:
      - 'AssertionError: 3 rows were dropped'
      - 'E       assert 12 == 13'
    misses: 'tests/test_pool.py:31: AssertionError'

  - id: exception
    pattern:
      - '(?:^|\s)(?:\w+(?:\.|::))*[A-Z]\w*Error: '
      - '(?:^|\s)(?:\w+\.)*(?:[A-Z]\w*)?Exception: '
      - '^(?:E +)?(?:\w+\.)*[A-Z]\w*(?:Error|Exception)$'
      - 'Exception in thread "[^"]*" \w+\.'
      - '^\s*\*\* \((?:\w+\.)*\w+Error\) '
      - '^(?P<file>[^\s:]+\.rb):(?P<line>\d+):in .*\((?:\w+::)*\w+Error\)$'
      - '^(?:E +)?(?:\w+\.)+[a-z]+[A-Z]\w*(?:Error|Exception): '
      - 'Unhandled (?:exception|promise rejection)\b'
      - '^(?:E +)?(?:\w+\.)+(?:exc|errors?|exceptions?)\.[A-Z]\w+(?::|$)'
      - '^(?:E +)?Stop(?:Async)?Iteration\b'
    unless: '^\s*(?:raise|except|throw|catch|class|at) '
    category: code
    kind: exception
    precedence: 50
    matches:
      - 'KeyError: ''depth'''
      - 'Exception in thread "main" java.lang.IllegalStateException: pool is closed'
    misses: '    except ValueError: '

  - id: script-died
    pattern:
      - '^Error in .* : '
      - '^(?:Can''t (?:call method|locate object method|use)|Undefined subroutine|Global symbol) .* at (?P<file>\S+) line (?P<line>\d+)'
      - '^(?:\S*/)?lua(?:jit|5\.\d)?: (?P<file>[^\s:]+):(?P<line>\d+): '
      - '\*\* exception (?:error|exit|throw): '
      - '^Debugger entered--Lisp error: '
      - '^Error detected while processing '
      - '^ERROR: LoadError: '
      - '^Uncaught (?:exception|Error)\b'
      - '\bsyntax error at (?P<file>\S+) line (?P<line>\d+)'
    category: code
    kind: exception
    precedence: 50
    matches: 'Undefined subroutine &main::drain called at bin/pool.pl line 31.'

  - id: died-without-reason
    pattern: '\bDied at (?P<file>\S+) line (?P<line>\d+)'
    role: consequence
    category: code
    kind: exception
    precedence: 43
    matches: 'Died at lib/Pool.pm line 88.'

  - id: panic
    pattern:
      - '^panic: (?!test timed out)'
      - '^fatal error: (?:all goroutines are asleep|concurrent map|stack overflow|unexpected signal)'
      - 'thread ''.*'' (?:\(\d+\) )?(?:panicked at|has overflowed its stack)'
    category: code
    kind: exception
    precedence: 55
    matches:
      - 'panic: runtime error: index out of range [4] with length 4'
      - 'thread ''main'' panicked at src/tree.rs:12:9:'

  - id: import-missing
    pattern:
      - '(?:ModuleNotFound|Import)Error: No module named'
      - ': No module named \w'
      - 'Error: Cannot find module ''(?!\.)'
      - 'cannot load such file -- '
      - 'Can''t locate \S+\.pm in @INC'
      - 'there is no package called '
    category: config
    kind: dependency
    precedence: 53
    matches: 'ModuleNotFoundError: No module named ''yaml'''

  - id: timeout-error
    pattern:
      - '(?:^|\s)(?:\w+\.)*\w*(?:TimeoutError|TimeoutExpired|TimeoutException|ReadTimeout)(?::|$)'
      - '(?:Error|Exception): .*(?:[Tt]imed out\b(?![''"])|[Dd]eadline [Ee]xceeded|[Tt]imeout (?:after|exceeded|expired|reached|waiting))'
      - 'context deadline exceeded'
      - '(?i)\b(?:deadlock detected|timed out after \d+)'
      - 'Error: .*Timeout Exceeded'
      - '\bNRT_TIMEOUT\b'
      - 'Error: .*(?:failed to|did not|didn''t) (?:start|become (?:ready|healthy)|finish|complete|respond) (?:in time|within)'
    unless: 'Assertion'
    role: consequence
    category: timeout
    kind: unclear
    precedence: 52
    matches: 'subprocess.TimeoutExpired: Command ''[''./solver'']'' timed out after 600 seconds'

  - id: cancelled-error
    pattern:
      - '(?:^|\s)(?:\w+\.)*CancelledError\b'
      - 'RuntimeError: (?:Event loop is closed|cannot schedule new futures after)'
      - '(?:^|\s)EOFError$'
      - 'java\.lang\.InterruptedException'
    role: consequence
    precedence: 52
    matches: 'asyncio.exceptions.CancelledError'

  - id: child-process-error
    pattern:
      - 'CalledProcessError: Command'
      - 'Error: (?:Command failed|Process exited with code)'
      - 'RuntimeError: Error (?:compiling objects for|building) extension'
      - 'hudson\.AbortException'
      - '==> Error: ProcessError: Command exited'
      - 'InvocationError(?::| for command)'
    role: exit
    precedence: 52
    matches: 'subprocess.CalledProcessError: Command ''[''ninja'', ''-v'']'' returned non-zero exit status 1.'
