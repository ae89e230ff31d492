# Linters, formatters, type checkers and checks of documents.
defaults: {category: code}
signatures:
  - id: lint-finding
    pattern:
      - '^(?P<file>[^\s:]+\.pyi?):(?P<line>\d+):(?:\d+:)? \[?[A-Z]+\d+\b'
      - '^\s+\d+:\d+ +error +\S'
      - '^(?P<file>[^\s:]+\.rb):(?P<line>\d+):\d+: [CWEF]: '
      - '^ *\d+ \| ERROR +\| '
      - '^\[ERROR\] (?P<file>\S+\.java):(?P<line>\d+):'
      - '\^-+\^? SC\d+'
      - '^(?P<file>[^\s:]+\.md):(?P<line>\d+)(?::\d+)?:? (?:error )?MD\d+'
      - '^ERROR: (?P<file>[^\s:\[]+\.tsx?)[:\[](?P<line>\d+)'
      - '^(?P<file>[^\s:]+):(?P<line>\d+): \S+ ==> \S'
      - 'at line \d+, column \d+\..*\(Severity: \d\)'
      - '^(?P<file>[^\s:]+):(?P<line>\d+): +.* \[(?:whitespace|readability|build|runtime|legal)/\w+\] \[\d\]'
      - '^(?P<file>[^\s:]+):(?P<line>\d+): (?:trailing whitespace|new blank line at EOF)'
      - '^Warning, treated as error:'
      - '^\s*\d+:\d+ +✖  \S'
      - '^(?P<file>[^\s:]+\.js): line (?P<line>\d+), col \d+, '
      - '^(?P<file>[^\s:]+\.rst):(?P<line>\d+): (?:ERROR|SEVERE|CRITICAL): '
      - '^(?P<file>\S*Dockerfile\S*):(?P<line>\d+) (?:DL|SC)\d+ '
      - '^vet: (?P<file>[^\s:]+\.go):(?P<line>\d+):'
      - '^(?P<file>[^\s:]+\.ya?ml):(?P<line>\d+):\d+: \[error\]'
      - '^error: `\w+` should be `\w+`'
      - 'The PR is introducing backward incompatible changes'
    kind: lint
    precedence: 48
    matches:
      - 'src/pool.py:31:1: F401 ''os'' imported but unused'
      - '  12:5  error  ''depth'' is assigned a value but never used  no-unused-vars'

  - id: type-error
    pattern: '^\s*(?P<file>[^\s:]+\.pyi?):(?P<line>\d+)(?::\d+)?(?::| -) error: '
    kind: lint
    precedence: 59
    matches: 'src/pool.py:31: error: Incompatible return value type (got "str", expected "int")  [return-value]'

  - id: lintrunner-finding
    pattern: '^\s*(?:Error|Warning|Advice) \([A-Z][A-Z\d_]+\) \S'
    near: '^>>> (?:Lint for|General linter failure)'
    kind: lint
    precedence: 48
    matches: ">>> Lint for src/pool.cc:\n\n  Warning (CLANGFORMAT) format"

  - id: needs-formatting
    pattern:
      - '^[Ww]ould reformat:? (?P<file>\S+)'
      - '(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+):\d+: (?:error|warning): code should be clang-formatted'
      - 'Imports are incorrectly sorted'
      - '^Diff in (?P<file>[^\s:]+)(?: at line |:)(?P<line>\d+)'
      - 'Code style issues (?:found|were found) in'
      - 'File is not (?:`?go\w+`?-ed|properly formatted)'
      - 'The following files (?:had format violations|are not formatted)'
      - 'mix format failed due to --check-formatted'
      - '(?i)\b(?:clang-format|gofmt|rustfmt|black|yapf|prettier)\b.{0,30}(?:found (?:differences|issues|changes)|check failed|would (?:re)?format)'
      - '(?i)\b(?:is|are)(?: not|n''t) (?:properly |correctly )?formatted'
    kind: format
    precedence: 59
    summary: Some files are not formatted as the project requires.
    matches: 'would reformat src/pool.py'

  - id: told-to-format
    pattern: '(?i)\brun [`''"]?(?:\S+ ){0,3}\S*(?:prettier|clang-format|gofmt|spotless|fmt\b|format\b)\S*(?: \S+)? (?:to fix|and (?:add|commit))'
    role: consequence
    kind: format
    precedence: 40
    summary: Some files are not formatted as the project requires.
    matches: 'Please run `make format` and commit the result.'

  - id: generated-files-stale
    pattern:
      - '(?i)\b(?:is|are) (?:out.of.date|out of sync|not up.to.date|not tidy)\b'
      - '(?i)\b(?:checkout|working (?:tree|directory)|repository) (?:is )?(?:dirty|not clean)'
      - '(?i)\band commit the (?:result|change|generated|updated)'
    near: '^\++ exit 1|Process completed with exit code|script returned exit code|Bash exited with code|Job failed: exit code|make(?:\[\d+\])?: \*\*\* '
    unless: '(?i)warn|notice|hint:|^\++ '
    role: consequence
    kind: format
    precedence: 39
    summary: A check found files that differ from what the project's tools generate.
    fix: Generate them again, and commit the result.
    matches: "docs/api.md is out of date\n##[error]Process completed with exit code 1."

  - id: hook-failed
    pattern:
      - '\.\.\.Failed$'
      - '^- files were modified by this hook'
    kind: lint
    precedence: 46
    fix: Run `pre-commit run --all-files`, and commit what it changes.
    matches: 'clang-format.............................................................Failed'

  - id: commit-rule
    pattern:
      - '(?i)(?:missing|no|incorrect) Signed-off-by'
      - '✖ +(?:subject|type|header|body) (?:may not|must) '
      - 'Bad commit title'
      - 'No release type found in pull request title'
    kind: commit-message
    precedence: 46
    matches: 'ERROR: Missing Signed-off-by: line(s)'

  - id: broken-link
    pattern:
      - 'ERROR: \d+ dead links? found'
      - '\( *\S+: line +\d+\) broken '
      - '^\s*\[✖\] \S'
      - 'HTML-Proofer found \d+ failure'
      - '(?i)\b(?:detected|found) [1-9]\d* (?:broken|dead) links?'
    kind: broken-link
    precedence: 44
    matches: 'ERROR: 2 dead links found!'

  - id: vulnerable-dependency
    pattern:
      - '^[1-9]\d* vulnerabilities found'
      - '^Found [1-9]\d* known vulnerabilit'
      - '^error: [1-9]\d* vulnerabilit(?:y|ies) found'
      - '^# npm audit report'
      - '^error\[vulnerability\]: '
      - 'Your code is affected by [1-9]\d* vulnerabilit'
      - 'dependencies were identified with vulnerabilities that have a CVSS score'
    role: consequence
    kind: audit
    precedence: 33
    summary: An audit found a dependency with a known vulnerability.
    matches: 'Found 2 known vulnerabilities in 1 package'
    misses: 'found 0 vulnerabilities'

  - id: lint-total
    pattern:
      - '\b\d+ files? (?:would be )?reformatted'
      - '^Found [1-9]\d* errors?\b'
      - '\b\d+ problems? \([1-9]\d* errors?'
      - 'inspected, [1-9]\d* offenses? detected'
      - 'You have \d+ Checkstyle violations?'
      - 'Total errors found: [1-9]'
      - '^\s*\[ERROR\] Found [1-9]\d* errors?'
      - '(?i)^\W*(?:lint(?:ing|er)?|type.?check(?:ing)?|spell.?check(?:ing)?|static analysis) (?:has )?failed\b'
      - 'You have \d+ PMD violations?|failed with \d+ bugs and'
      - '(?i:coverity|clang-tidy|cppcheck|codespell|shellcheck) found [1-9]\d* '
      - '^build finished with problems, '
      - '\b[1-9]\d* spelling errors? found'
      - 'Too many (?:files with )?unapproved licen[cs]e'
      - 'Aborted with [1-9]\d* warnings? in strict mode|with warnings treated as errors\)'
    kind: lint
    precedence: 33
    matches: 'Found 3 errors in 2 files (checked 40 source files)'
