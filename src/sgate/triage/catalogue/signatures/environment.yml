# Shells, environment modules and the dynamic loader.
signatures:
  - id: module-not-found
    pattern:
      - 'The following module\(s\) are unknown'
      - 'These module\(s\) (?:or extension\(s\) )?exist but cannot be loaded'
      - 'Lmod has detected the following error'
      - 'Unable to locate a modulefile for'
      - 'ERROR: .*cannot be loaded due to (?:a conflict|missing prereq)'
      - 'ERROR: (?:Conflicting \S+ is load|Load of requirement \S+ failed|Requirement \S+ is not loaded)'
    category: config
    kind: module
    precedence: 73
    scope: tooling
    summary: An environment module could not be loaded.
    fix: Find its name, version and prerequisites with `module spider` or `module avail`.
    matches: 'ERROR: Unable to locate a modulefile for ''cuda/11.2'''

  - id: library-not-found
    pattern:
      - 'error while loading shared libraries: '
      - '(?:Error|error|ERROR): .*\.so[\d.]*: cannot open shared object file'
      - 'dyld(?:\[\d+\])?: Library not loaded'
      - 'UnsupportedClassVersionError'
      - 'A module that was compiled using NumPy 1\.x cannot be run in'
      - 'numpy\.dtype size changed, may indicate binary incompatibility'
      - 'Could not load library lib\w+\.so'
      - 'Error: A JNI error has occurred'
    category: config
    kind: library
    precedence: 63
    summary: A library that the program needs is missing or too old here.
    fix: 'Run in the environment that it was built for: the same modules, image and LD_LIBRARY_PATH.'
    experiment: Run the same commit on another node; if it passes there, this node is set up differently.
    matches: './solver: error while loading shared libraries: libmpi.so.40: cannot open shared object file: No such file or directory'

  - id: library-mismatch
    pattern:
      - 'version [`''](?:GLIBC|GLIBCXX|CXXABI|GOMP|OPENSSL)_[\d.]+'' not found'
      - '(?:Import|OS)Error: \S+/(?:site|dist)-packages/\S+ undefined symbol: '
      - 'Fatal glibc error: CPU does not support'
      - 'Please verify that both the operating system and the processor support'
    category: config
    kind: library
    precedence: 63
    summary: The program was built for other libraries, or another processor, than it finds here.
    fix: 'Run in the environment that it was built for: the same modules, image and LD_LIBRARY_PATH.'
    experiment: Build and run it on one node; if that passes, the nodes or their environments differ.
    matches: './solver: /lib64/libc.so.6: version `GLIBC_2.34'' not found (required by ./solver)'

  # The change may have removed the symbol, or an old library may come first on the path.
  - id: symbol-not-found
    pattern: '(?:symbol lookup error|\.so[\d.]*): .*\bundefined symbol: '
    unless: '\(ignored\)|(?:site|dist)-packages/'
    category: code
    kind: link
    precedence: 51
    experiment: Run `ldd` on the program in the job; if the library is not the one that was just built, an old copy comes first on the path.
    matches: './solver: symbol lookup error: ./libhalo.so: undefined symbol: halo_swap'

  - id: command-not-found
    pattern:
      - ': command not found'
      - '^\S*sh: (?:line )?\d+: \S+: not found$'
      - '[Cc]ommand not found: \S'
      - '/usr/bin/env: .*: No such file or directory'
      - '\bmake(?:\[\d+\])?: [^\s*]+: (?:Command not found|No such file or directory)'
      - 'is not recognized as (?:an internal or external command|the name of a cmdlet)'
      - ': bad interpreter: '
      - ': cannot execute(?: binary file|: required file not found)'
      - '^(?:ERROR|[Ee]rror): (?:\w+ )?[\w.+-]+ (?:not found|is not installed)(?: in (?:\$?PATH|path))?\.?$'
      - '^\S+: Command not found\.$'
      - '^error: Failed to spawn: `'
      - 'Unable to locate executable file: \S'
      - 'Error: spawn \S+ ENOENT'
      - '^error: no such (?:sub)?command: `'
      - '^(?:nohup|timeout|env|time|nice|stdbuf|xargs|taskset|numactl): .*: No such file or directory$'
    category: config
    kind: command-not-found
    precedence: 44
    matches: '/var/spool/slurmd/job52/slurm_script: line 9: nvcc: command not found'

  - id: program-or-data-missing
    pattern:
      - 'FileNotFoundError: \[Errno 2\] No such file or directory: ''(?:[\w+-]+''|/(?:data|datasets?|scratch|mnt|shared|models|lustre|gpfs|opt|project)\w*/)'
      - 'Error: (?:\[Errno 36\] File name|AF_UNIX path) too long'
      - 'Cannot run program ".*error=(?:2|13),'
    category: config
    kind: path
    precedence: 52
    fix: Check that the path exists on the compute nodes, and is mounted into the container.
    matches:
      - 'FileNotFoundError: [Errno 2] No such file or directory: ''nvcc'''
      - 'FileNotFoundError: [Errno 2] No such file or directory: ''/datasets/speech/index.json'''
    misses: 'FileNotFoundError: [Errno 2] No such file or directory: ''fixtures/small.json'''

  # The change may have moved the file, so this yields to `exception`, and only a guess makes it `config`.
  - id: input-missing
    pattern:
      - '\bFileNotFound(?:Error|Exception): '
      - '\b(?:IO|OS)Error: .*(?:No such file or directory|does not exist|not found\.?$|[Nn]o file (?:named|or directory found)|does not appear to have a file named)'
      - '\bjava\.nio\.file\.NoSuchFileException'
      - 'errors_impl\.NotFoundError: .*(?:No such file or directory|Failed to find any matching files)'
      - '(?:Error|Exception): .*\b(?:[Ff]ile|[Dd]irectory|[Ff]older|[Pp]ath|[Dd]ataset|[Cc]heckpoint)\b.{0,200}(?:not exist|doesn''t exist|not found)'
      - '\bNotADirectoryError: \[Errno 20\]'
      - 'OSError: (?:Cannot save file into a non-existent directory|Incorrect path_or_model_id)'
      - '^\s*Resource \S+ not found\.$'
    unless: '^(?:E|FAILED) |Assertion|\b(?:Key|Attribute|Name|Type)Error|^(?:Fatal )?Error: |No space left|Input/output error'
    role: consequence
    category: config
    kind: path
    precedence: 49
    scope: tooling
    matches: '  Resource punkt not found.'

  - id: variable-missing
    pattern:
      - '(?:Error|ERROR|error|FATAL): .*[Ee]nvironment variable .*(?:is not set|not defined|must be set|is required|is missing)'
      - '(?:Error|ERROR|error|FATAL): \$?[A-Z][A-Z0-9]*_[A-Z0-9_]+ (?:is not set|must be set|is required|is empty)'
      - ': line \d+: [A-Z][A-Z0-9_]+: .*(?:must be set|not set|is required)'
      - 'KeyError: ''(?:SLURM_\w+|LOCAL_RANK|WORLD_SIZE|MASTER_ADDR|\w+_(?:TOKEN|API_KEY|HOME))'''
    category: config
    kind: variable
    precedence: 52
    scope: tooling
    summary: A variable that the job needs is not set.
    fix: Set it in the pipeline, or grant the secret.
    matches: 'ERROR: DATA_ROOT must be set'

  - id: variable-not-in-environ
    pattern: 'KeyError: ''[A-Z][A-Z0-9_]+''$'
    near: 'os\.environ\[|[/ ]os(?:\.py|>)", line \d+, in __getitem__'
    category: config
    kind: variable
    precedence: 52
    scope: tooling
    summary: A variable that the job needs is not set.
    matches: "    root = os.environ['SCRATCH']\nKeyError: 'SCRATCH'"
    misses: 'KeyError: ''DEPTH'''

  - id: settings-invalid
    pattern:
      - '\byaml\.(?:scanner\.Scanner|parser\.Parser|constructor\.Constructor)Error'
      - '\b(?:hydra\.errors\.(?:MissingConfigException|ConfigCompositionException)|omegaconf\.errors\.MissingMandatoryValue)'
      - 'Could not override ''\S+''\.'
      - '\b(?:MissingInputException|Unknown configuration profile|Validation of pipeline parameters failed)\b'
      - 'getpwuid\(\): uid not found'
      - 'Process requirement exceeds available (?:memory|CPUs)'
      - 'Directory cannot be locked\. Please make sure that no other Snakemake'
      - '\bConda(?:Value|ToS\w+)Error\b'
      - '\b(?:AmbiguousRule|MissingRule|IncompleteFiles|ProtectedOutput|CreateCondaEnvironment|Lock)Exception\b(?: in |:$)'
      - '^(?:In ''[^'']+'': Could not (?:find|load) ''|Cannot find primary config ''|Primary config directory not found)'
    category: config
    kind: settings
    precedence: 52
    scope: tooling
    matches: 'hydra.errors.MissingConfigException: Cannot find primary config ''large''.'

  - id: shell-script-error
    pattern:
      - ': unbound variable'
      - ': parameter (?:null or )?not set'
      - 'syntax error near unexpected token'
      - 'unexpected EOF while looking for matching'
      - 'syntax error: unexpected end of file'
      - ': \d+: Syntax error: '
      - ': [Bb]ad substitution'
      - 'set: (?:Illegal option -o pipefail|pipefail\S*: invalid option name)'
      - ': Argument list too long'
      - 'CommandNotFoundError: Your shell has not been properly configured|CondaError: Run ''conda init'''
      - '^ArgumentError: (?:de)?activate does not accept'
      - 'sudo: (?:a terminal is required|no tty present|a password is required)'
      - ': line \d+: .*: ambiguous redirect$'
    category: config
    kind: script
    precedence: 56
    scope: tooling
    matches: 'ci/run.sh: line 14: BUILD_DIR: unbound variable'

  - id: shell-path
    pattern:
      - ': line \d+: .*: (?:No such file or directory|Permission denied|Is a directory|Not a directory)$'
      - '^(?:\S*/)?-?(?:ba|z)?sh: .*: (?:No such file or directory|Permission denied)$'
      - 'can''t open file ''.*\[Errno 2\]'
      - '\bcan''t cd to '
      - '^(?:cp|mv|mkdir|touch|chmod|chown|tar|cat|ln|install|cd|scp|rsync|unzip|source): .*(?:No such file or directory|Permission denied)'
      - '^(?:error|fatal|ERROR|FATAL): .*Permission denied'
      - 'ulimit: .*cannot modify limit'
      - '^\S+:\d+: (?:no such file or directory|permission denied): \S'
    category: config
    kind: path
    precedence: 43
    scope: tooling
    fix: Check the path and its permissions on the machine where the job runs.
    matches: 'ci/run.sh: line 6: ./configure: Permission denied'

  # The form of perror(), from any program.
  - id: path-refused
    pattern: '^[\w./+\[\]-]+: .+: (?:No such file or directory|Permission denied)\.?$'
    unless: '^(?:\S*/)?(?:rm|rmdir|ls|du|df|find|stat|grep|tail|head|which|kill|[Ww]arning|WARNING):'
    role: consequence
    category: config
    kind: path
    precedence: 37
    scope: tooling
    matches: '/usr/bin/wrap: start.sh: Permission denied'
    misses: 'rm: cannot remove ''old.tmp'': No such file or directory'

  - id: permission-denied
    pattern:
      - 'PermissionError: \[Errno 13\]'
      - '\bEACCES: permission denied'
      - 'java\.nio\.file\.AccessDeniedException'
      - '(?:OS|IO|Environment)Error: \[Errno 13\] Permission denied'
      - 'Exception: .*\(Permission denied\)$'
      - '\bERR_NVGPUCTRPERM\b'
    category: config
    kind: permission
    precedence: 52
    matches: 'PermissionError: [Errno 13] Permission denied: ''/opt/cache'''

  - id: wrong-arguments
    pattern:
      - ': error: (?:unrecognized arguments|the following arguments are required|argument \S+: )'
      - ': (?:unrecognized|invalid) option (?:''|-- )'
      - 'flag provided but not defined: '
      - 'Error: No such (?:option|command)'
      - 'ERROR: (?:file or directory|module or package) not found: '
      - '^ERROR: (?:not found: \S+::|Wrong expression passed to )'
      - 'unknown (?:shorthand )?flag: '
      - 'error: unexpected argument '''
      - 'Invalid value for [''"]--'
      - '\.py: error: (?:ambiguous option|one of the arguments|too few arguments|no such option)'
      - 'Some specified arguments are not used by the HfArgumentParser'
      - 'FATAL Flags parsing error:'
      - '^Error: Missing (?:option|argument) [''"]'
      - '^(?:\S*/)?(?:ba)?sh: (?:line \d+: )?\S+: invalid option$'
      - 'Error: Invalid value for [''"][A-Z_]+[''"]:'
      - '^Invalid (?:maximum|initial) heap size: |^Unrecognized (?:VM )?option:? '
    category: config
    kind: arguments
    precedence: 52
    scope: tooling
    matches: 'train.py: error: unrecognized arguments: --local-rank=0'

  - id: error-with-usage
    pattern: '^(?:[\w./-]+(?: [a-z][\w-]*)?: error|Error|ERROR|error): \S'
    unless: '^(?:srun|slurmstepd): '
    near: '^(?:[Uu]sage|USAGE): +\S'
    category: config
    kind: arguments
    precedence: 52
    scope: tooling
    matches: "Usage: pack [options] DIR\npack: error: give one of -a and -b"
    misses: 'pack: error: the archive is empty'

  - id: usage-shown
    pattern:
      - '^(?:[Uu]sage|USAGE): +[\w./-]*[A-Za-z][\w./-]*(?: [a-z][\w-]*)*(?: +(?:[\[<{]|--?\w|[A-Z]{2})|$)'
      - '^Try [''‘`].* (?:--help|-h)[''’] for '
    role: consequence
    category: config
    kind: arguments
    precedence: 25
    scope: tooling
    summary: A program printed how it is to be called.
    matches: 'usage: train.py [-h] --size SIZE'
    misses: ['Usage: 41% of the quota', 'usage: high on two nodes: n1, n2']

  - id: usage-asked-for
    pattern: '^(?:[Uu]sage|USAGE): '
    near: '^(?:\++|\$) .* (?:--help|-h|help)$'
    role: harmless
    precedence: 26
    matches: "+ ./train.py --help\nusage: train.py [-h]"

  - id: shell-noise
    pattern:
      - 'cannot set terminal process group'
      - 'no job control in this shell'
      - 'setlocale: LC_\w+: cannot change locale'
      - 'tput: No value for \$TERM'
      - 'ttyname failed: Inappropriate ioctl for device'
      - 'no version information available \(required by'
      - 'from LD_PRELOAD cannot be preloaded.*ignored'
      - '\bkill: .*No such process'
    role: harmless
    precedence: 57
    matches: 'bash: cannot set terminal process group (-1): Inappropriate ioctl for device'
