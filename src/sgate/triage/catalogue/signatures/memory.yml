# Host memory, in any language.
signatures:
  - id: host-out-of-memory
    pattern:
      - 'std::bad_alloc'
      - '(?:^|\s)MemoryError(?::|$)'
      - '_ArrayMemoryError'
      - 'Unable to allocate [\d.]+ [KMGTP]iB for an array'
      - 'DefaultCPUAllocator: (?:can''t allocate memory|not enough memory)'
      - '\[Errno 12\] Cannot allocate memory'
      - '(?:fork|mmap|malloc|exhausted|system error)\w*(?: failed)?: Cannot allocate memory'
      - 'unable to mmap \d+ bytes.*Cannot allocate memory'
      - 'fatal error: (?:runtime: )?out of memory'
      - 'memory allocation of \d+ bytes failed'
      - 'out of memory allocating \d+ bytes'
      - 'LLVM ERROR: out of memory'
      - 'cannot allocate vector of size'
      - 'forrtl: severe \(41\): insufficient virtual memory'
      - 'Allocation would exceed memory limit'
      - 'Error allocating \d+ bytes'
      - 'Out of memory\. This could be due to allocating'
      - '(?:fatal|FATAL|[Ee]rror|ERROR): [Oo]ut of memory\b'
      - '^Out of memory!'
      - '\bx(?:m|re)alloc: cannot allocate \d+ bytes'
      - '\bNoMemoryError\b'
      - 'OutOfMemory(?:Exception|Error\(\))'
      - '^\W{0,3}Out of memory\.(?: Type|$)'
      - 'array exceeds maximum array size preference'
      - 'vector memory (?:exhausted|limit of [\d.]+ \w+ reached)'
      - 'unable to fork, possible reason: Cannot allocate memory'
    category: memory
    kind: host-memory
    precedence: 75
    summary: The program could not get the memory that it asked for.
    fix: Ask for more memory, or use less; a huge size in the message points at a bug.
    matches:
      - 'terminate called after throwing an instance of ''std::bad_alloc'''
      - 'numpy.core._exceptions._ArrayMemoryError: Unable to allocate 74.5 GiB for an array with shape (100000, 100000)'

  # Any program's words for it; an earlier fault of the code still comes first.
  - id: allocation-failed
    pattern:
      - '(?i)\b(?:memory allocation|allocation of memory|[mc]alloc(?:\(\w*\)| of [\w ]{1,24})?) (?:has )?(?:failed|failure|error)'
      - '(?i)\b(?:failed|unable|could not|couldn''t|can ?not|can''t) (?:to )?allocate (?:enough |sufficient |the requested )?(?:\w+ )?(?:memory|arrays?\b|[\d.]+ ?(?:[KMGT]i?B|bytes))'
      - '(?i)\b(?:insufficient|not enough) (?:virtual |free |available |host |system |physical )?(?:memory|RAM\b)'
      - '(?i)\bmemory (?:limit )?(?:exhausted|exceeded)'
      - '(?i)\bout[ -]of[ -]memory\b'
      - '(?i)\bfit in(?:to)? (?:the )?available (?:memory|RAM)'
      - '(?i)\bexceed(?:ed|s) (?:the |its )?memory limit'
      - '(?i)\bOOM[ -]killed\b'
      - 'Make sure you have enough GPU RAM'
    unless:
      - '(?i)\b(?:if|may|might|could be|avoid|prevent|possibl[ey]|test_\w+|nodes are available)\b|_out_of_memory|out_of_memory_|ibv_|KeyError'
      - 'this is not a failure|Input/output error'
    category: memory
    kind: host-memory
    precedence: 53
    summary: The program could not get the memory that it asked for.
    experiment: Run it with twice the memory; if it fails at the same place, the size or the program's own limit is wrong.
    matches:
      - 'ERROR: Memory allocation failed for FLUX in the routine DUMP'
      - 'could not map the table (Cannot allocate memory)'
    misses: 'Lower the batch size if you run out of memory.'

  - id: heap-limit
    pattern:
      - 'java\.lang\.OutOfMemoryError'
      - 'There is insufficient memory for the Java Runtime Environment'
      - 'Could not reserve enough space for .*object heap'
      - 'JavaScript heap out of memory'
      - 'Allowed memory size of \d+ bytes exhausted'
    category: memory
    kind: host-memory
    precedence: 75
    summary: The runtime reached its heap limit.
    fix: Raise the heap limit (`-Xmx`, `--max-old-space-size`, `memory_limit`), or use less.
    matches: 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space'

  - id: compiler-killed
    pattern:
      - 'Killed signal terminated program'
      - 'internal compiler error: Killed'
      - 'unable to execute command: Killed'
      - 'ld terminated with signal 9'
      - 'died due to signal 9'
      - 'could not compile .*\(signal: 9, SIGKILL|process didn''t exit successfully: `\S*rustc .*\(signal: 9, SIGKILL'
      - 'neuronx?-cc was forcibly killed'
      - 'compiler is out of heap space'
      - '(?:ptxas|nvlink|nvcc) fatal +: Memory allocation failure'
    category: memory
    kind: host-memory
    precedence: 76
    summary: The compiler was killed, which is how a lack of memory shows in a build.
    fix: Build with fewer parallel jobs, or ask for more memory.
    matches: 'c++: fatal error: Killed signal terminated program cc1plus'

  - id: container-out-of-memory
    pattern:
      - '\bOOMKilled\b(?!"?[:=] ?false)'
      - 'TERM_MEMLIMIT'
      - 'PBS: job killed: p?v?mem \S+ exceeded limit'
      - 'The node was low on resource: memory'
      - 'OutOfMemoryError: Container killed due to memory usage'
    category: memory
    kind: host-memory
    precedence: 90
    scope: tooling
    summary: The job was killed at its memory limit.
    fix: Raise the limit, or use less.
    matches: '    Reason:       OOMKilled'
    misses: '"OOMKilled": false,'

  # Only a guess: the OOM killer is the usual sender of an unexplained SIGKILL.
  - id: killed
    pattern:
      - '^Killed(?:: 9)?$'
      - 'line \d+: +\d+ Killed\b'
      - 'is killed by signal: Killed'
      - 'Signal 9 \(SIGKILL\) received by PID'
      - 'terminated with signal SIGKILL'
      - 'exited on signal 9 \(Killed\)'
      - '(?:exit (?:code|status)|exited with(?: code)?|non-zero code):? \(?''?137\b'
      - '\*\*\* \[.*\] (?:Killed|Error 137)'
      - 'Gradle build daemon disappeared unexpectedly'
      - ': signal: killed$'
      - 'died with <Signals\.SIGKILL: 9>'
      - '(?:return code =|exit ?code:?|exited with(?: code)?|err code:) -9\b'
      - '(?:KILLED BY SIGNAL|EXIT STRING): (?:9\b|Killed)'
      - 'finished with non-zero exit value 137\b'
      - '(?:[Tt]erminated|[Kk]illed) by signal (?:9\b|SIGKILL)'
      - '\{SIGKILL\(-9\)'
    role: consequence
    category: memory
    kind: host-memory
    precedence: 55
    summary: A process was killed with SIGKILL, most likely for lack of memory.
    fix: Ask for more memory, or use less.
    experiment: Read `sacct -o State,MaxRSS,ReqMem` and the node's kernel log; without a trace of the OOM killer, something else sent the signal.
    matches: 'run.sh: line 12: 4102 Killed                  python train.py'

  - id: process-limit
    pattern:
      - 'Too many open files'
      - 'fork: (?:retry: )?Resource temporarily unavailable'
      - 'pthread_create failed.*Resource temporarily unavailable'
      - 'libgomp: Thread creation failed'
      - 'can''t start new thread'
      - 'File size limit exceeded'
      - '(?:[Ff]ailed|[Uu]nable) to create (?:a |new )?(?:native |OS )?thread\b'
    category: config
    kind: ulimit
    precedence: 66
    summary: The job reached a limit on open files, threads or file size.
    experiment: Run it with a higher `ulimit`; if it only fails later, the program leaks files or threads.
    matches: 'OSError: [Errno 24] Too many open files'
