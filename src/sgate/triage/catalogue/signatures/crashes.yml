# Signals, failed assertions, sanitizers and Fortran run-time errors.
defaults: {category: code}
signatures:
  - id: fatal-signal
    pattern:
      - 'Caught signal (?:8|11) \('
      - 'Signal: (?:Segmentation fault|Floating point exception) \(\d+\)'
      - '(?:Program|Thread \d+ \S+) (?:received|terminated with) signal SIG(?:SEGV|FPE)'
      - 'Fatal Python error: (?:Segmentation fault|Floating.point exception)'
      - 'Caught signal number (?:8|11) '
      - '\*\*\* (?:SIG(?:SEGV|FPE) .*received|Break \*\*\* segmentation violation|caught segfault)'
      - '#  SIG(?:SEGV|FPE) \(0x'
      - '\[BUG\] Segmentation fault'
      - '\(signal: (?:8|11), SIG'
      - 'signal \(?11\)?(?: \(\d+\))?: Segmentation fault'
      - 'Segfault encountered'
      - 'Segmentation violation detected at'
    kind: crash
    precedence: 55
    fix: 'Build with `-g -fsanitize=address`: the bad access may come long before the crash.'
    matches: '[n03:911:0:911] Caught signal 11 (Segmentation fault: address not mapped to object at address (nil))'

  - id: crash-seen-by-shell
    pattern:
      - '^(?:Segmentation fault|Floating (?:point )?exception)(?:: \d+)?(?: *\(core dumped\).*)?$'
      - 'line \d+: +\d+ (?:Segmentation fault|Floating point exception)'
      - '^[\w./-]+: (?:Segmentation fault|Floating point exception)(?: \(core dumped\))?$'
    kind: crash
    precedence: 51
    fix: For a backtrace, run it under `gdb -batch -ex run -ex bt --args`, or with PYTHONFAULTHANDLER=1.
    matches: 'run.sh: line 12: 4102 Segmentation fault      (core dumped) ./solver'

  - id: illegal-instruction
    pattern:
      - '^Illegal instruction(?:: \d+)?(?: +\(core dumped\).*)?$'
      - '(?:line \d+: +\d+|[Ss]ignal:?(?: \(?4\)?:?)?|Fatal Python error:|tasks? [\d,-]+:|\*\*\* \[.*\]|EXIT STRING:) \(?Illegal instruction'
      - '(?:(?:[Ss]ignal:?(?: 4,?)?|\*\*\*|^# ) \(?|<Signals\.|(?:[Ee]rror|ERROR|[Ff]atal|FATAL)\b.*\b)SIGILL\b'
      - '(?:[Cc]aught signal|(?:[Tt]erminated|[Kk]illed) (?:by|with) signal|exited on signal|KILLED BY SIGNAL:) 4\b'
      - 'failed \(exitcode: -4\) local_rank'
      - 'forrtl: severe \(168\)|traps: \S+ trap invalid opcode'
    category: code
    kind: crash
    precedence: 57
    summary: The program ran an instruction that this processor refuses.
    fix: Build for the oldest processor that runs it, not with `-march=native` or `-xHost` on another machine.
    experiment: Run the same commit on another node; if it passes there, this node's processor is older or faulty.
    matches:
      - 'Program received signal SIGILL: Illegal instruction.'
      - 'srun: error: n03: task 5: Illegal instruction (core dumped)'
      - 'failed (exitcode: -4) local_rank: 2 (pid: 911) of binary: /usr/bin/python3'
    misses: 'installing a handler for SIGILL'

  - id: bus-error
    pattern:
      - '^Bus error(?:: \d+)?(?: +\(core dumped\).*)?$'
      - '(?:line \d+: +\d+|[Ss]ignal:?(?: \(?7\)?:?)?|Fatal Python error:|tasks? [\d,-]+:|\*\*\* \[.*\]|EXIT STRING:) \(?Bus error'
      - '(?:(?:[Ss]ignal:?(?: 7,?)?|\*\*\*|^# ) \(?|<Signals\.|(?:[Ee]rror|ERROR|[Ff]atal|FATAL)\b.*\b)SIGBUS\b'
      - '(?:[Cc]aught signal|(?:[Tt]erminated|[Kk]illed) (?:by|with) signal|exited on signal|KILLED BY SIGNAL:) 7\b'
      - 'failed \(exitcode: -7\) local_rank'
    category: code
    kind: crash
    precedence: 57
    summary: The program touched mapped memory that was not there.
    fix: Look for a full /dev/shm, and for a program or mapped file that was rewritten while the job ran.
    experiment: Run the same commit on another node, from a copy that nothing else writes to; if it fails there too, the fault is the program's.
    matches:
      - 'run.sh: line 12: 4102 Bus error               (core dumped) ./solver'
      - '[n03:911:0:911] Caught signal 7 (Bus error: nonexistent physical address)'
    misses: 'PCIe Bus error counters: 0'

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
      - 'died with <Signals\.SIG(?:SEGV|ABRT|FPE):'
      - 'exits with return code = -(?:6|11)\b'
      - 'finished with non-zero exit value 13[49]\b'
      - '(?:[Tt]erminated|[Kk]illed) (?:by|with) signal (?:6|8|11)\b'
      - '^Error termination\. Backtrace'
    role: consequence
    kind: crash
    precedence: 53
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
    matches: '==911==ERROR: AddressSanitizer: heap-use-after-free on address 0x6020000000f0'

  - id: sanitizer-total
    pattern:
      - 'SUMMARY: \w+Sanitizer: '
      - 'ERROR SUMMARY: [1-9]\d* errors?'
      - '==\d+== .* blocks are possibly lost in loss record'
    kind: sanitizer
    precedence: 41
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
    matches: 'solver: src/grid.c:88: refine: Assertion `depth < 12'' failed.'

  - id: uncaught-cpp-exception
    pattern:
      - '^\s*what\(\): +\S'
      - 'terminat(?:ing|e called) (?:with|due to) (?:an )?uncaught exception'
      - 'terminate called without an active exception'
    kind: exception
    precedence: 51
    matches: '  what():  vector::_M_range_check: __n (which is 4) >= this->size() (which is 4)'

  - id: terminate-called
    pattern: 'terminate called after throwing an instance of'
    unless: 'gloo::|c10::Dist'
    role: consequence
    kind: exception
    precedence: 43
    matches: 'terminate called after throwing an instance of ''mesh::BadCell'''

  - id: fortran-runtime
    pattern:
      - 'forrtl: (?:severe|error) \((?!76\)|78\)|69\)|168\))\d+\)'
      - 'Fortran runtime error: '
      - '^\s*ERROR STOP\b'
    kind: crash
    precedence: 56
    fix: For the line, build with `-g -fcheck=all -fbacktrace` (gfortran) or `-g -check all -traceback` (Intel).
    matches: 'Fortran runtime error: Index ''11'' of dimension 1 of array ''flux'' above upper bound of 10'
    misses: 'forrtl: error (78): process killed (SIGTERM)'

  - id: fortran-stop
    pattern:
      - '^\s*STOP +[1-9]\d*$'
      - '^\s*STOP +(?i:.*\b(?:error|fail|abort|fatal|invalid|wrong|bad\b|too (?:many|few|small|large)|not\b))'
    unless: '(?i)\bno errors?\b|without error'
    role: consequence
    kind: abort
    precedence: 42
    matches: ['STOP 1', 'STOP error in the mesh']
    misses: ['STOP 0', 'STOP normal end']

  - id: fortran-input-missing
    pattern:
      - 'forrtl: severe \((?:29|9)\): (?:file not found|permission to access)'
      - 'Fortran runtime error: (?:Cannot open file|File .* does not exist|No such file)'
    category: config
    kind: path
    precedence: 57
    scope: tooling
    matches: 'Fortran runtime error: Cannot open file ''mesh.in'': No such file or directory'

  - id: numerical-failure
    pattern:
      - '(?i)\b(?:loss is nan|nan (?:detected|encountered|found) in|found nan in)\b'
      - 'PETSC ERROR: (?:Argument out of range|Nonconforming object sizes|Object is in wrong state|Floating point exception|Zero pivot|Null argument|Invalid (?:argument|pointer)|Corrupt argument)'
    kind: numerics
    precedence: 50
    matches: 'step 410: loss is NaN, stopping'

  - id: wrong-result
    pattern:
      - '(?i)\b(?:verification|validation|comparison|data check|regression (?:test|check)) (?:has )?failed\b'
      - 'Out of bounds values : [1-9]\d* FAILED'
      - '(?i)\b(?:exceeds?|outside(?: of)?|above|greater than) (?:the )?(?:allowed )?tolerance'
    unless: '(?i)key verification|certificate|checksum|signature|module verification'
    kind: wrong-result
    precedence: 46
    matches:
      - '# Out of bounds values : 12 FAILED'
      - 'energy drift 3.1e-3 exceeds tolerance 1e-6'
    misses: 'Host key verification failed.'
