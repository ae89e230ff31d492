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
      - '^(?:E +)?(?:\w+\.)*[A-Z]\w*(?:Error|Exception):?$'
      - 'Exception in thread "[^"]*" \w+\.'
      - '^\s*\*\* \((?:\w+\.)*\w+Error\) '
      - '^(?P<file>[^\s:]+\.rb):(?P<line>\d+):in .*\((?:\w+::)*\w+Error\)$'
      - '^(?:E +)?(?:\w+\.)+[a-z]+[A-Z]\w*(?:Error|Exception): '
      - 'Unhandled (?:exception|promise rejection)\b'
      - '^(?:E +)?(?:\w+\.)+(?:exc|errors?|exceptions?)\.[A-Z]\w+(?::|$)'
      - '^(?:E +)?Stop(?:Async)?Iteration\b'
      - '^(?:[A-Z][a-z]+)+(?:Error|Exception) in (?:rule \w+|line \d+ of \S+|file \S+, line \d+)'
      - '^Workflow(?:Error|Exception):$'
      - '^(?:[a-z_]\w*\.)+[a-z]*error: \S'
    unless: '^\s*(?:raise|except|throw|catch|class|at) '
    category: code
    kind: exception
    precedence: 50
    matches:
      - 'KeyError: ''depth'''
      - 'Exception in thread "main" java.lang.IllegalStateException: pool is closed'
    misses: '    except ValueError: '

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
      - '(?:^|\s)(?:[\w.]+\.)?(?:PackageNotFoundError|DistributionNotFound|VersionConflict|DependencyNotInstalled)(?::|$)'
      - 'ImportError: .*(?:[Pp]lease (?:install|upgrade|update|run)|pip install|conda install|(?:is|be|not) installed|dependenc(?:y|ies)|\brequires? )'
      - 'ImportError: cannot import name .* \(\S*/(?:site-packages|dist-packages|lib/python[\d.]+)/'
      - 'Error while finding module specification for'
    category: config
    kind: dependency
    precedence: 53
    matches: 'ModuleNotFoundError: No module named ''yaml'''

  # An exception's own words for a lack in the environment. In a test, they may be what is tested.
  - id: environment-lacks
    pattern:
      - '(?:Error|Exception): .*\b(?:is not installed|must be installed|[Pp]lease install|pip install|is required to (?:load|use|run|build)|not found (?:in|on) (?:the |your )?\$?PATH)'
      - '(?:Error|Exception): .*(?:minimum required version|requires (?:\S+ ){1,2}(?:version )?>=? ?\d|[Pp]lease upgrade|[Vv]ersion mismatch|compiled with different CUDA)'
      - '(?:Error|Exception): .*(?i:\bno (?:\w+ ){0,2}licen[cs]e|licen[cs]e (?:has )?(?:expired|not found)|size-limited licen[cs]e)'
      - 'Error: (?:numpy\S+ failed to import|operator \w+::\w+ does not exist|Failed to import \S+ because)'
      - 'but Transformers does not recognize this architecture'
      - 'AttributeError: (?:module ''numpy'' has no attribute ''(?:float|int|bool|object)''|`np\.\w+` was removed|_ARRAY_API not found)'
      - 'OSError: (?:\[E050\] )?Can''t (?:find model|load (?:the )?\w+ (?:for|of)) '
      - '\bgym(?:nasium)?\.error\.(?:Name|Namespace|Version)NotFound'
      - '^ImportError: (?!cannot import name|attempted relative|.*(?:circular import|undefined symbol))\S'
      - 'TypeError: Descriptors cannot (?:not )?be created directly'
      - 'set the option `trust_remote_code=True`|ValueError: Unrecognized model in '
      - 'Java gateway process exited before sending'
      - 'Error: Failed to get convolution algorithm'
      - '\bjava\.lang\.(?:NoClassDefFoundError: (?!Could not init)|ClassNotFoundException|UnsatisfiedLinkError)'
      - '^\W{0,3}''\w+'' requires (?:[\w ]+ Toolbox|one of the following)'
      - '^pyenv: version .* is not installed'
      - 'ValueError: (?:`rope_scaling` must be a dictionary with|Invalid pattern: ''\*\*'' can only be)'
      - 'OpenMMException: There is no registered Platform called'
      - 'an OpenGL platform library has not been loaded'
      - 'Error: cannot cache function .*: no locator available'
      - 'Model architectures \[.*\] are not supported for now'
    unless: '^(?:E|FAILED) |Assertion|Warning'
    category: config
    kind: dependency
    precedence: 51
    scope: tooling
    matches:
      - 'RuntimeError: ffmpeg is not installed'
      - 'ImportError: numpy.core.multiarray failed to import'

  - id: no-display
    pattern:
      - 'no display name and no \$DISPLAY'
      - '(?i)(?:could not|couldn''t|cannot|can''t|unable to) (?:connect to|open) (?:X server|(?:X )?display)\b'
      - 'Can''t connect to X11 window server|java\.awt\.HeadlessException'
      - 'no Qt platform plugin could be initialized'
      - 'unable to start (?:device (?:PNG|X11|JPEG)|png\(\) device)'
    unless: 'Warning|WARNING'
    near: 'Error|Exception|Aborted|QXcbConnection'
    category: config
    kind: display
    precedence: 54
    scope: tooling
    summary: The program wants a display, and a job has none.
    fix: Use a back end without windows (MPLBACKEND=Agg, QT_QPA_PLATFORM=offscreen), or `xvfb-run`.
    matches: '_tkinter.TclError: no display name and no $DISPLAY environment variable'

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
      - 'CellExecutionError: An error occurred while executing the following cell'
    role: exit
    precedence: 52
    matches: 'subprocess.CalledProcessError: Command ''[''ninja'', ''-v'']'' returned non-zero exit status 1.'
