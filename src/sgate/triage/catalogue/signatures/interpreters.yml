# R, MATLAB, Julia, Perl and other interpreters whose errors are not named like exceptions.
defaults: {category: code, kind: exception}
signatures:
  - id: script-died
    pattern:
      - '^(?:Can''t (?:call method|locate object method|use)|Undefined subroutine|Global symbol|Illegal division by zero|Not an? \w+ reference) .*\bat (?P<file>\S+) line (?P<line>\d+)'
      - '^(?:\S*/)?lua(?:jit|5\.\d)?: (?P<file>[^\s:]+):(?P<line>\d+): '
      - '\*\* exception (?:error|exit|throw): '
      - '^\*\* \((?:throw|exit|EXIT\b.*|Mix)\) \S'
      - '^Debugger entered--Lisp error: '
      - '^Error detected while processing '
      - '^ERROR: LoadError: '
      - '^Uncaught (?:exception|Error)\b'
      - '\bsyntax error at (?P<file>\S+) line (?P<line>\d+)'
      - '^g?awk: .*\b(?:syntax error|fatal: (?!cannot open))'
      - '^% Execution halted at: '
    precedence: 50
    matches: 'Undefined subroutine &main::drain called at bin/pool.pl line 31.'

  - id: died-without-reason
    pattern: '\bDied at (?P<file>\S+) line (?P<line>\d+)'
    role: consequence
    precedence: 43
    matches: 'Died at lib/Pool.pm line 88.'

  # R prints a caught error alike; `error-with-stack` finds those that ended the script.
  - id: r-error
    pattern:
      - '^Error in .* :(?: |$)'
      - '^Error in `.*`(?: at \S+)?:$'
    role: consequence
    kind: error
    precedence: 39
    matches:
      - 'Error in solve.default(m) : system is computationally singular'
      - 'Error in `mutate()`:'

  # These interpreters label an error with a bare word; the lines around it show that it was uncaught.
  - id: error-with-stack
    pattern:
      - '^(?:Error|ERROR|error|fail):(?: \S|$)'
      - '^Error in \S'
    unless: '(?i)^error: (?:job|process|command) '
    near: '^(?:Execution halted|Stacktrace:|stack traceback:|error: called from|Calls: \S+ .*->)'
    precedence: 50
    matches:
      - "Error: object 'depth' not found\nExecution halted"
      - "ERROR: DimensionMismatch: a has 3 rows\nStacktrace:"
    misses: 'Error: no such bucket'

  - id: matlab-error
    pattern:
      - '^\W{0,3}Error using +\S+ *(?: \(line \d+\))?$'
      - '^\W{0,3}(?:Index (?:in position \d+ )?(?:exceeds|is invalid)|Array indices must be positive|Subscript indices must)'
      - '^\W{0,3}(?:Unrecognized (?:function or variable|field name|method, property)|Undefined (?:function|variable|operator))\b.*[''"]'
      - '^\W{0,3}(?:Unable to perform assignment because|Arrays have incompatible sizes|Matrix dimensions must agree)'
      - '^\W{0,3}(?:(?:Not enough|Too many) (?:in|out)put arguments\.|Reference to non-existent field|(?:Dot|Brace) indexing is not supported)'
      - '^\W{0,3}Error: File: (?P<file>\S+) Line: (?P<line>\d+)'
    precedence: 50
    matches:
      - 'Error using horzcat'
      - '{Index exceeds the number of array elements. Index must not exceed 4.'

  - id: matlab-frame
    pattern: '^Error in [\w./>@()]+ \(line \d+\)$'
    role: consequence
    precedence: 43
    matches: 'Error in fit_all (line 12)'

  - id: interpreter-package-missing
    pattern:
      - 'there is no package called '
      - 'package or namespace load failed for '
      - 'ERROR: dependenc(?:y|ies) .* (?:is|are) not available for package'
      - 'namespace \S+ [\d.-]+ is (?:being|already) loaded, but '
      - '''lib = ".*"'' is not writable|: +unable to install packages|trying to use CRAN without setting a mirror'
      - 'ArgumentError: Package \S+ (?:\[\S+\] )?(?:not found in|is required but does not seem to be installed)'
      - 'Can''t locate \S+\.pm in @INC'
      - 'loadable library and perl binaries are mismatched'
      - 'cannot load such file -- '
      - 'Error: (?:Could not find or load main class|Unable to access jarfile)'
      - 'Fatal Python error: (?:init_fs_encoding|Py_Initialize|initfsencoding)'
    category: config
    kind: dependency
    precedence: 54
    matches:
      - 'Error in library(lme4) : there is no package called ‘lme4’'
      - 'ERROR: LoadError: ArgumentError: Package Plots not found in current path.'

  - id: interpreter-input-missing
    pattern:
      - '(?:^Error.*: |^\s+)cannot (?:open (?:the )?connection|change working directory)$'
      - '^Fatal error: cannot open file '''
      - '^\W{0,3}(?:Unable to (?:read|find(?: or open)?|open) (?:file|''.*'')|Invalid file identifier\.)'
      - 'SystemError: opening file '
      - '^Can''t open perl script '
      - '(?:No such file or directory|Permission denied) at \S+ line \d+'
    category: config
    kind: path
    precedence: 53
    scope: tooling
    matches:
      - 'Error in file(file, "rt") : cannot open the connection'
      - 'Unable to read file ''scan.mat''. No such file or directory.'

  - id: interpreter-exit
    pattern:
      - '^Execution halted$'
      - '^ERROR: MATLAB error Exit Status'
      - '^Execution of \S+ aborted due to compilation errors'
      - '^BEGIN failed--compilation aborted'
    role: exit
    precedence: 27
    matches: 'Execution halted'
