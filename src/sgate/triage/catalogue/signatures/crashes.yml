# Signals, failed assertions, sanitizers and Fortran run-time errors.
defaults: {category: code}
signatures:
  - id: fatal-signal
    pattern:
      - 'Caught signal (?:4|7|8|11) \('
      - 'Signal: (?:Segmentation fault|Bus error|Floating point exception|Illegal instruction) \(\d+\)'
      - '(?:Program|Thread \d+ \S+) (?:received|terminated with) signal SIG(?:SEGV|BUS|FPE|ILL)'
      - 'Fatal Python error: (?:Segmentation fault|Bus error|Floating.point exception|Illegal instruction)'
      - 'Caught signal number (?:8|11) '
      - '\*\*\* (?:SIG(?:SEGV|BUS|FPE|ILL) .*received|Break \*\*\* segmentation violation|caught segfault)'
      - '#  SIG(?:SEGV|BUS|FPE|ILL) \(0x'
      - '\[BUG\] Segmentation fault'
      - '\(signal: (?:4|7|8|11), SIG'
      - 'signal \(?11\)?(?: \(\d+\))?: Segmentation fault'
      - 'Segfault encountered'
    kind: crash
    precedence: 55
    fix: Read the backtrace, or run it under a debugger or AddressSanitizer.
    matches: '[n03:911:0:911] Caught signal 11 (Segmentation fault: address not mapped to object at address (nil))'

  - id: crash-seen-by-shell
    pattern:
      - '^(?:Segmentation fault|Bus error|Floating point exception|Illegal instruction)(?:: \d+)?(?: +\(core dumped\).*)?$'
      - 'line \d+: +\d+ (?:Segmentation fault|Bus error|Floating point exception|Illegal instruction)'
    kind: crash
    precedence: 51
    fix: Run it under a debugger, or open its core file.
    matches: 'run.sh: line 12: 4102 Segmentation fault      (core dumped) ./solver'

  - id: aborted
    pattern:
      - 'Aborted +\(core dumped\)'
      - '^Abort(?:ed| trap: 6)$'
      - 'line \d+: +\d+ Abort'
      - 'Caught signal 6 \('
      - 'Signal: Aborted \(6\)'
      - 'Program received signal SIGABRT'
      - 'Fatal Python error: Aborted'
      - 'forrtl: error \(76\): Abort trap'
      - '\*\*\* \[.*\] (?:Segmentation fault|Error 13[49])'
      - '(?:exit (?:code|status)|exited with(?: code)?):? ''?13[49]\b'
      - 'died with <Signals\.SIG(?:SEGV|ABRT|BUS|FPE|ILL):'
      - 'exits with return code = -(?:6|11)\b'
      - 'finished with non-zero exit value 13[49]\b'
      - '(?:[Tt]erminated|[Kk]illed) (?:by|with) signal (?:4|6|8|11)\b'
      - '^Error termination\. Backtrace'
    role: consequence
    kind: crash
    precedence: 53
    fix: Read what the program printed before it stopped, or open its core file.
    matches: 'Aborted (core dumped)'

  - id: heap-corruption
    pattern:
      - 'double free or corruption'
      - 'free\(\): (?:invalid (?:pointer|size|next size)|double free detected)'
      - 'malloc(?:_consolidate)?\(\): (?:corrupted|invalid|memory corruption|unaligned|unsorted|smallbin)'
      - 'corrupted (?:double-linked list|size vs\. prev_size)'
      - '(?:munmap_chunk|realloc)\(\): invalid '
      - '\*\*\* (?:stack smashing|buffer overflow) detected \*\*\*'
      - 'pure virtual method called'
    kind: crash
    precedence: 56
    fix: Run it under AddressSanitizer or valgrind to find the bad write.
    matches: 'free(): double free detected in tcache 2'

  - id: sanitizer
    pattern:
      - '(?:ERROR|WARNING): (?:Address|Leak|Thread|Memory|HWAddress|UndefinedBehavior)Sanitizer: '
      - '(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+):\d+: runtime error: '
      - '^WARNING: DATA RACE'
      - '==\d+== (?:Invalid (?:read|write|free)|Conditional jump or move depends on uninit|Use of uninitialised value|Mismatched free)'
      - '==\d+== [\d,]+ (?:\(.*\) )?bytes in [\d,]+ blocks are definitely lost'
    kind: sanitizer
    precedence: 59
    fix: Fix the access in the first frame of the report that is the project's own.
    matches: '==911==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020000000f0'

  - id: sanitizer-total
    pattern:
      - 'SUMMARY: \w+Sanitizer: '
      - 'ERROR SUMMARY: [1-9]\d* errors?'
      - '==\d+== .* blocks are possibly lost in loss record'
    kind: sanitizer
    precedence: 41
    fix: Read the report above this line.
    matches: '==911== ERROR SUMMARY: 3 errors from 1 contexts'
    misses: '==911== ERROR SUMMARY: 0 errors from 0 contexts'

  - id: native-assertion
    pattern:
      - '(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+): .*Assertion [`''‘].*[''’] failed'
      - '\bAssertion (?:failed|failure)\b'
      - '\bCheck failed: '
      - 'INTERNAL ASSERT FAILED at'
      - '\b(?:GGML_)?ASSERT(?:ION)?(?:\(.*\))? (?:failed|FAILED)'
      - '^The violated condition was:'
      - '\bUNREACHABLE executed at \S'
    kind: assertion
    precedence: 55
    fix: Find why the condition no longer holds.
    matches: 'solver: src/grid.c:88: refine: Assertion `depth < 12'' failed.'

  - id: uncaught-cpp-exception
    pattern:
      - '^\s*what\(\): +\S'
      - 'terminat(?:ing|e called) (?:with|due to) (?:an )?uncaught exception'
      - 'terminate called without an active exception'
    kind: exception
    precedence: 51
    fix: Catch the exception, or remove its cause.
    matches: '  what():  vector::_M_range_check: __n (which is 4) >= this->size() (which is 4)'

  - id: terminate-called
    pattern: 'terminate called after throwing an instance of'
    unless: 'gloo::|c10::Dist'
    role: consequence
    kind: exception
    precedence: 43
    fix: Catch the exception, or remove its cause.
    matches: 'terminate called after throwing an instance of ''mesh::BadCell'''

  - id: fortran-runtime
    pattern:
      - 'forrtl: (?:severe|error) \((?!76\)|78\)|69\))\d+\)'
      - 'Fortran runtime error: '
      - '^\s*ERROR STOP\b'
    kind: crash
    precedence: 56
    fix: Build with bounds checks and tracebacks, and fix the line that they name.
    matches: 'Fortran runtime error: Index ''11'' of dimension 1 of array ''flux'' above upper bound of 10'
    misses: 'forrtl: error (78): process killed (SIGTERM)'

  - id: numerical-failure
    pattern:
      - '(?i)\b(?:loss is nan|nan (?:detected|encountered|found) in|found nan in)\b'
      - 'PETSC ERROR: (?:Argument out of range|Nonconforming object sizes|Object is in wrong state|Floating point exception|Zero pivot|Null argument|Invalid (?:argument|pointer)|Corrupt argument)'
    kind: numerics
    precedence: 50
    fix: Find the first step at which the values go wrong.
    matches: 'step 410: loss is NaN, stopping'

  - id: wrong-result
    pattern:
      - '(?i)\b(?:verification|validation|comparison|data check|regression (?:test|check)) (?:has )?failed\b'
      - 'Out of bounds values : [1-9]\d* FAILED'
      - '(?i)\b(?:exceeds?|outside(?: of)?|above|greater than) (?:the )?(?:allowed )?tolerance'
    unless: '(?i)key verification|certificate|checksum|signature|module verification'
    kind: wrong-result
    precedence: 46
    fix: Compare the result with the reference, and find the change that moved it.
    matches:
      - '# Out of bounds values : 12 FAILED'
      - 'energy drift 3.1e-3 exceeds tolerance 1e-6'
    misses: 'Host key verification failed.'
