# Compilers and linkers.
signatures:
  - id: compiler-error
    pattern:
      - '(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+):(?:\d+:)? (?:fatal )?error: '
      - '(?<![^\s:(])(?P<file>[^\s:(]+)\((?P<line>\d+)(?:,\d+)?\) ?: (?:fatal |catastrophic )?error\b'
      - '(?<![^\s:])(?P<file>[^\s:]+):(?P<line>\d+):\d+ - error TS\d+'
      - '^\[ERROR\] (?P<file>[^\s:]+):\[(?P<line>\d+),\d+\]'
      - '^\[error\] (?P<file>[^\s:]+):(?P<line>\d+):'
      - '^e: (?:file://)?/\S+\.kts?:'
      - '^\s*(?P<file>[^\s:]+\.go):(?P<line>\d+):\d+: \S'
      - '^error\[E\d+\]: '
      - '(?:NVC\+\+|NVFORTRAN|PGF90)-[SF]-\d+'
      - '\bftn-\d+ \S+: ERROR'
      - '^ptxas (?:.*; )?(?:error|fatal) +: '
      - '\*\* \((?:CompileError|SyntaxError|TokenMissingError)\)'
      - '^(?P<file>[^\s:]+\.[eh]rl):(?P<line>\d+):(?!(?:\d+:)? Warning)'
      - '(?:Parse|Fatal) error: .* in (?P<file>\S+) on line (?P<line>\d+)'
      - '^(?P<file>[^\s:]+\.l?hs):(?P<line>\d+):[\d-]+: error'
      - '^Error compiling Cython file'
      - '^! (?:LaTeX Error|Undefined control sequence|Package \w+ Error|Missing .* inserted)'
      - '^(?P<file>[^\s:]+\.(?:swift|proto|zig|dart|nim|v|sv)):(?P<line>\d+):\d+: (?:Error|Expected|syntax error)'
      - '^Error: (?:Unbound (?:value|module|constructor|type|record)|This (?:expression|pattern|function) (?:has|matches)|Signature mismatch|Syntax error$)|^Error \(warning \d+'
      - '^Syntax error (?:compiling|reading source|macroexpanding)'
      - '^-- (?:\[E\d+\] )?(?:\w+ )*Error: (?P<file>\S+\.scala):(?P<line>\d+)'
      - '"(?P<file>[^"]+)", line (?P<line>\d+): (?:catastrophic )?error'
      - '^(?:Sass)?Error: (?:Invalid CSS after|Undefined (?:variable|mixin)\b)'
      - '^(?P<file>[^\s:]+):(?P<line>\d+): .*\b(?:parser|validity) error : \S'
      - '^Type error: \S'
      - '^\s*error [•-] .* [•-] (?P<file>\S+\.dart):(?P<line>\d+)'
    unless: 'unmappable character'
    category: code
    kind: compile
    precedence: 58
    matches:
      - 'src/pool.c:88:12: error: ''limit'' undeclared (first use in this function)'
      - 'kernels/scan.cu(41): error: identifier "warpSum" is undefined'
      - 'error[E0308]: mismatched types'
      - './pool.go:31:2: undefined: drain'
    misses: 'src/pool.c:88:12: warning: unused variable ''error'''

  # gfortran and rustc print the place and the message on separate lines.
  - id: compiler-message
    pattern:
      - '^(?:Fatal )?Error: \S'
      - '^error: \S'
    unless: 'could not compile|aborting due to'
    near:
      - '^\S+\.[fF](?:90|95|03|08|or|pp)?:\d+[:.]\d+:$'
      - '^\s*--> \S+\.rs:\d+:\d+'
    category: code
    kind: compile
    precedence: 57
    matches:
      - |-
        flux.f90:41:18:
        Error: Symbol 'dt' at (1) has no IMPLICIT type
      - |-
        error: unused variable: `depth`
          --> src/tree.rs:12:9
    misses: 'Error: no such bucket'

  # Older javac goes on after it.
  - id: compiler-encoding
    pattern: '(?:\] |error: )unmappable character (?:\(\w+\) )?for encoding'
    role: consequence
    category: code
    kind: compile
    precedence: 31
    matches: 'Names.java:3: error: unmappable character for encoding ASCII'

  - id: compiler-crash
    pattern:
      - 'internal compiler error: (?!Killed)'
      - 'PLEASE submit a bug report to .*llvm'
      - 'frontend command failed (?:due to signal|with exit code)'
      - '^LLVM ERROR: (?:Cannot select|Broken module found|Broken function found)'
    category: code
    kind: compiler-crash
    precedence: 58
    fix: This is a bug of the compiler; another version, or a lower `-O` for that file, usually avoids it.
    matches: 'tile.cpp:88:1: internal compiler error: in tsubst, at cp/pt.c:15311'

  - id: compiler-option
    pattern:
      - 'error: unrecognized command.line option'
      - 'error: (?:unknown argument|unsupported option):? '''
      - 'nvcc fatal +: '
    category: config
    kind: compiler-option
    precedence: 55
    scope: tooling
    matches: 'gcc: error: unrecognized command-line option ''-std=c++23'''

  - id: system-header-missing
    pattern: 'fatal error: ''?(?:Python|mpi|cuda|cuda_runtime|nccl|cudnn|omp|hdf5|netcdf|fftw3|mkl|zlib|hip/hip_runtime)\.h''?(?:: No such file| file not found)'
    category: config
    kind: dependency
    precedence: 59
    scope: tooling
    summary: The compiler cannot find the header of a library.
    fix: Load the library's module, or install its development package.
    matches: 'halo.c:2:10: fatal error: mpi.h: No such file or directory'

  - id: linker-error
    pattern:
      - '[Uu]ndefined reference to [`''‘]'
      - 'multiple definition of [`''‘]'
      - '\b(?:ld|lld|ld\.lld|ld\.gold|mold): error: '
      - 'Undefined symbols for architecture'
      - '^duplicate symbol '
      - '(?:error|Error): .*undefined symbol: '
      - '\berror LNK\d+'
      - 'nvlink (?:error|fatal) +: '
      - 'relocation (?:truncated to fit|\S+ against .* can not be used when making)'
      - 'DSO missing from command line'
    unless: '\b(?:Import|OS)Error: |symbol lookup error'
    category: code
    kind: link
    precedence: 58
    matches:
      - 'pool.c:(.text+0x4a): undefined reference to `drain'''
      - 'nvlink error   : Undefined reference to ''table'' in ''lookup.o'''

  - id: linker-library-missing
    pattern: '\bld(?:\.\w+)?: (?:error: )?(?:cannot find|unable to find library|library not found for) -l'
    category: config
    kind: library
    precedence: 59
    summary: The linker cannot find a library.
    fix: Install the library or load its module, and check its name and the search path.
    matches: '/usr/bin/ld: cannot find -lhdf5: No such file or directory'

  - id: compiler-exit
    pattern:
      - 'collect2(?:\.exe)?: error: ld returned'
      - 'linker command failed with exit code'
      - '^compilation (?:terminated|aborted for)'
      - '\b\d+ errors? (?:generated|detected in the compilation of)'
      - 'warnings being treated as errors'
      - 'error: (?:aborting due to|could not compile|Could not compile|linking with `\S+` failed)'
      - 'error: command ''\S+'' failed with exit'
    role: exit
    precedence: 33
    matches: 'collect2: error: ld returned 1 exit status'
