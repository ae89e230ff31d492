# The reports of test frameworks.
signatures:
  - id: expectation-failed
    pattern:
      - '^Expected equality of these values:'
      - '^Value of: \S'
      - '^Expected: \(.*\) [<>=!]+ \(.*\), actual: '
      - '^The difference between .* which exceeds '
      - '^Actual function call count doesn''t match'
      - 'C\+\+ exception with description ".*" thrown in'
      - '(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+): (?:FAILED:|(?:FATAL )?ERROR: (?:CHECK|REQUIRE))'
      - '^\s+(?P<file>\w+_test\.go):(?P<line>\d+): .*\b(?:want|expected|Expected|got)\b'
      - '^\s+Error Trace:\s'
      - '^\s*Failure/Error: '
      - '^\s*expect\(.*\)\.(?:not\.)?to\w+\('
      - '^Failed asserting that '
      - '^\s*Assertion with \S+ failed'
      - '^#\s+Failed test\b'
      - 'Assert\.\w+\(\) Failure'
      - 'Test Failed at (?P<file>[^\s:]+):(?P<line>\d+)'
      - 'expected: ?<.*> but was: ?<'
    category: code
    kind: assertion
    precedence: 55
    matches:
      - 'Expected equality of these values:'
      - '    pool_test.go:31: Size() = 3, want 4'

  # Below the expectation itself, since a suite's watchdog also reports through this line.
  - id: gtest-failure
    pattern:
      - '^(?P<file>[^\s:]+):(?P<line>\d+): Failure$'
      - '^unknown file: Failure$'
    category: code
    kind: assertion
    precedence: 47
    matches: 'tests/pool_test.cc:31: Failure'

  - id: test-watchdog
    pattern:
      - '\+\+\+ Timeout \+\+\+'
      - 'Failed: Timeout (?:>|\(>)'
      - '^Timeout \(\d+:\d\d:\d\d\)!'
      - 'panic: test timed out after'
      - '\*\*\* Test killed.*ran too long'
      - '\bTestTimedOutException\b'
      - 'Timeout of \d+ms exceeded'
      - 'Exceeded timeout of \d+ ?ms for a'
      - 'Async callback was not invoked within'
      - '\(ExUnit\.TimeoutError\)'
      - 'Test timeout of \d+ms exceeded'
      - 'Process \d+ terminated or timed out after'
    category: timeout
    kind: hang
    precedence: 57
    summary: A test ran into its time limit.
    fix: Read the stacks to see what it waited for; raise the limit only if it was making progress.
    matches:
      - 'E   Failed: Timeout >300.0s'
      - 'panic: test timed out after 10m0s'

  - id: test-time-limit
    pattern:
      - 'Test +#\d+: (?P<test>\S+) .*\*\*\*Timeout'
      - '^\s*\d+ - (?P<test>\S+) \(Timeout\)'
      - '^(?P<test>//\S+) +TIMEOUT in '
      - '^TIMEOUT: (?P<test>//\S+)'
      - '^\s*\d+/\d+ .* TIMEOUT +[\d.]+s'
      - '^\s*TIMEOUT \[ *[\d.]+s\] (?P<test>.+)'
      - '^TIMEOUT: .* :: (?P<test>\S+)'
      - 'Command took >\d+min, returning 124'
    category: timeout
    kind: unclear
    precedence: 49
    summary: A test ran into its time limit.
    fix: Run it alone to see whether it hangs or is only slow.
    matches: '3/9 Test #3: pool_drain .......................***Timeout 600.02 sec'

  - id: test-failed
    pattern:
      - '^(?:FAILED|ERROR) (?P<test>\S+\.py(?:::\S+)?)(?: |$)'
      - '^(?P<test>\S+\.py::\S.*) (?:FAILED|ERROR)\b'
      - '^_+ ERROR (?:collecting|at setup of|at teardown of) '
      - '^\[  FAILED  \] (?P<test>[\w/]+\.[\w/]+)'
      - 'Test +#\d+: (?P<test>\S+) .*\*\*\*(?:Failed|Exception|Not Run)'
      - '^\s*\d+ - (?P<test>\S+) \((?:Failed|SEGFAULT|Not Run|\w+ aborted|ILLEGAL|NUMERICAL)\)'
      - '^\s*--- FAIL: (?P<test>\S+)'
      - '^(?:FAIL|ERROR): (?P<test>\w+) \([\w.]+\)'
      - '^FAIL: (?P<test>\S+)'
      - '^test (?P<test>\S+) \.\.\. FAILED'
      - '^---- (?P<test>\S+) stdout ----'
      - '^\s*not ok \d+\b(?!.*# (?:TODO|SKIP))'
      - '<<< (?:FAILURE|ERROR)!'
      - '^\S+ > .* FAILED$'
      - '\*\*\* FAILED \*\*\*'
      - '^  ● (?!Console)\S'
      - '^\s*FAIL +\S+\.(?:test|spec)\.[jt]sx?'
      - '^rspec (?P<test>\./\S+)'
      - '^\s*\d+\) (?:Failure|Error):$'
      - '^(?:Failure|Error):$'
      - '^\s+\d+\) (?:doc)?test .* \([\w.]+\)$'
      - '^\d+\) (?P<test>[\w\\]+Test::\w+)'
      - '^(?:FAIL|ERROR) in \((?P<test>[^)]+)\)'
      - '^Test Case ''.*'' failed'
      - '^(?P<test>//\S+) +FAILED in '
      - '^\s*\d+/\d+ .* FAIL +[\d.]+s'
      - '^\[ +(?:FAILED|ERROR) +\] \S+ @ \d+'
      - '^Dubious, test returned '
      - '(?:──|--) (?:Failure|Error) \('
      - '^\[gw\d+\] \[ *\d+%\] (?:FAILED|ERROR) (?P<test>\S+)'
      - '^FAILED: (?P<test>test_\w+)$'
      - '^\s*FAIL \[ *[\d.]+s\] (?P<test>.+)'
      - '^End Result: TEST FAILED'
      - '\[FAILED\] +\S+ +\([\d.]+ sec\)'
      - '^\s*\[FAIL(?:ED)?\] \S'
      - '^\s+Failed (?P<test>[\w.]+)(?:\(.*\))? \[[\d.]+ m?s\]'
      - '^(?:Chrome|Firefox|Safari|Edge|HeadlessChrome|PhantomJS)\b.*\) .+ FAILED$'
      - '^(?:Failure|Error) (?:→|->) (?P<file>\S+) @ (?P<line>\d+)'
      - '\.\.\.\*failed\*'
      - '\*\*\* Failed! (?:Falsified|Falsifiable|Exception)'
      - '^Falsifying example: (?P<test>\w+)'
      - '^FAILED CONSISTENTLY: (?P<test>\S+)'
      - '^\[error\] +x \S'
      - '^\d\d:\d\d \+\d+(?: ~\d+)? -\d+: (?P<test>.+) \[E\]$'
      - 'EXCEPTION CAUGHT BY FLUTTER TEST FRAMEWORK'
      - '^(?P<test>\S+) +(?:FAIL|IMPROVED): +(?:accuracy|graph_breaks)='
    category: code
    kind: test
    precedence: 42
    matches:
      - 'FAILED tests/test_pool.py::test_drain'
      - '[  FAILED  ] Pool.Drain (3 ms)'
      - '--- FAIL: TestDrain (0.01s)'
    misses: 'not ok 4 - drains # TODO later'

  - id: tests-failed-total
    pattern:
      - '^=* ?[1-9]\d* (?:failed|errors?)\b.* in [\d.]+ ?s'
      - '^ ?\d+ FAILED TESTS?$'
      - '^\[  FAILED  \] \d+ tests?, listed below'
      - 'tests passed, [1-9]\d* tests? failed out of'
      - '^The following tests FAILED:'
      - '^FAILED \((?:failures|errors)='
      - '^test result: FAILED'
      - '^FAIL\s+\S+\s+[\d.]+s$'
      - 'Tests run: \d+, Failures: (?:[1-9]|\d+, Errors: [1-9])'
      - '\b\d+ tests completed, \d+ failed'
      - '^Tests: +[1-9]\d* failed'
      - '^\s+[1-9]\d* failing$'
      - '\b\d+ (?:examples?|tests?|specs?|assertions?), [1-9]\d* (?:failures?|errors?)'
      - '^Result: FAIL'
      - 'Failed \d+/\d+ subtests'
      - '^# (?:FAIL|ERROR): +[1-9]'
      - '^There (?:was 1|were \d+) (?:failure|error)'
      - '(?i)(?<![\d.])[1-9]\d* (?:of \d+ |out of \d+ )?(?:tests?|checks?|cases?) failed'
      - '^Failed! +- Failed: +[1-9]'
      - 'Some tests did not pass: '
      - '^Status: [1-9]\d* ERRORs?\b'
      - '^(?:Error|Improvement): \d+ models have '
    unless: 'Build completed, '
    category: code
    kind: test
    precedence: 34
    matches: '======== 2 failed, 40 passed in 12.30s ========'
    misses: 'Tests run: 12, Failures: 0, Errors: 0, Skipped: 1'

  - id: coverage-too-low
    pattern:
      - 'Required test coverage of [\d.]+% not reached'
      - 'Coverage failure: total of'
      - 'coverage threshold for \w+ \([\d.]+%\) not met'
      - 'does not meet (?:global )?threshold'
      - 'covered ratio is [\d.]+, but expected minimum'
      - '(?i)\bcoverage\b.{0,30}\d%\)? is (?:below|less than|lower than) .{0,20}\b(?:threshold|required|minimum)'
    category: code
    kind: coverage
    precedence: 46
    matches: 'FAIL Required test coverage of 90% not reached. Total coverage: 88.20%'
    misses: 'A base is dropped where its coverage is less than the minimum'

  - id: no-tests
    pattern:
      - '^=* ?no tests ran in '
      - '^No tests were found!!!'
      - '^NO TESTS RAN$'
    role: consequence
    category: config
    kind: no-tests
    precedence: 25
    scope: tooling
    summary: The test runner found no test to run.
    fix: Check its paths and filters, and that the tests were built.
    matches: '===== no tests ran in 0.01s ====='

  - id: test-exit
    pattern:
      - '^Errors while running CTest'
      - '^FAIL$'
      - 'error: test failed, to rerun'
      - 'There (?:are test failures|were failing tests)'
      - '^FAILURES!'
      - '^(?:Fail|Unexpected Pass): {4,}[1-9]'
      - '\*\* TEST FAILED \*\*'
    role: exit
    precedence: 27
    matches: 'Errors while running CTest'

  - id: test-exit-by-exception
    pattern: 'sbt\.TestsFailedException'
    role: exit
    precedence: 51
    matches: '[error] (Test / test) sbt.TestsFailedException: Tests unsuccessful'

  - id: test-noise
    pattern:
      - '^\s*XFAIL\b'
      - '^SKIPPED \[\d+\]'
      - '\b\d+ (?:examples?|tests?|specs?|assertions?), 0 failures(?:, 0 errors|$|, \d+ (?:pending|skipped|excluded))'
      - 'Failures: 0, Errors: 0'
      - '^# (?:X?FAIL|ERROR): +0$'
      - '^(?:Expected Fail: {4,}\d+|(?:Fail|Unexpected Pass|Timeout): {4,}0) *$'
      - '100% tests passed, 0 tests failed'
      - '^test result: ok\.'
    role: harmless
    precedence: 58
    matches: '100% tests passed, 0 tests failed out of 9'
