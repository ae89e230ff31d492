# make, Ninja, CMake, autotools, Meson, Bazel, Maven, Gradle and their like.
signatures:
  - id: build-dependency-missing
    pattern:
      - '^\s+Could NOT find \w+'
      - 'Could not find a package configuration file provided by'
      - 'No CMAKE_\w+_COMPILER could be found'
      - 'CMake [\d.]+ or higher is required'
      - 'Could not find (?:nvcc|compiler set in environment variable)|Failed to find nvcc'
      - 'configure: error: .*(?:not found|[Cc]annot find|[Cc]ould not find|required|no acceptable|cannot create executables)'
      - 'ERROR: (?:Dependency|Program) ["''].*not found'
      - 'CUDA_HOME environment variable is not set'
      - 'does not appear to contain CMakeLists\.txt'
      - 'The following required packages were not found:'
      - 'configure: error: .*(?:were not met|[Nn]ot installed|[Pp]lease (?:re)?install|[Uu]nable to (?:find|locate)|is missing|too old)'
      - '\*\*\* No targets specified and no makefile found'
      - 'The pkg-config command could not be found|The system library `\S+` required by crate'
      - 'Could not find directory of OpenSSL installation|error: linker `\S+` not found'
      - 'Microsoft Visual C\+\+ [\d.]+ or greater is required'
    category: config
    kind: dependency
    precedence: 57
    scope: tooling
    summary: The build needs a package or compiler that is not here.
    fix: Install it or load its module, or tell the build where it is.
    matches: '  Could NOT find MPI (missing: MPI_C_FOUND)'
    misses: '-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)'

  - id: toolchain-unfit
    pattern:
      - 'No compiler is provided in this environment'
      - '(?:Source|Target) option [\d.]+ is no longer supported'
      - 'JAVA_HOME (?:environment variable )?is (?:not defined correctly|not set and|set to an invalid)'
      - '\brequires (?:Java|JVM|JDK) \d+(?: or later)? to run'
      - 'Detected (?:JDK|Maven) [Vv]ersion.* is not in the allowed range'
      - 'SDK location not found'
      - 'A compatible \.NET SDK was not found'
      - 'error (?:MSB(?:3644|4019|4236|8020|8036)|NETSDK\d+): \S'
    category: config
    kind: dependency
    precedence: 60
    scope: tooling
    summary: The build needs another version of its tools than is here.
    matches: '[ERROR] Source option 6 is no longer supported. Use 8 or later.'

  - id: build-called-wrongly
    pattern:
      - 'there is no POM in this directory'
      - '\*\*\* No rule to make target (?!.*needed by)'
      - '\[ERROR\] (?:Unknown lifecycle phase|No plugin found for prefix|No goals have been specified)'
      - '^Task ''\S+'' not found in (?:root )?project'
      - 'error MSB10(?:0[1389]|11): '
      - 'go\.mod file not found in current directory|could not find `Cargo\.toml` in'
      - 'npm (?:ERR!|error) enoent .*package\.json'
    category: config
    kind: arguments
    precedence: 52
    scope: tooling
    summary: The build tool was called in the wrong folder, or for a target that does not exist.
    matches: 'Task ''pack'' not found in root project ''ring''.'

  - id: build-definition
    pattern:
      - '^CMake Error(?: at (?P<file>[^\s:]+):(?P<line>\d+)|:| in )'
      - 'configure: error: '
      - '\*\*\* (?:No rule to make target .*needed by|missing separator)'
      - 'ninja: error: '
      - '(?<!\S)(?P<file>\S*meson\.build):(?P<line>\d+):\d+: ERROR: '
      - '^ERROR: (?P<file>\S+/BUILD(?:\.bazel)?):(?P<line>\d+):'
      - 'Don''t know how to build task'
      - '[Mm]issing script: '
      - 'Module not found: Error: Can''t resolve'
      - 'Rollup failed to resolve import '
      - '^ERROR in (?:\.\.?/|\S+\.(?:[jt]sx?|vue|s?css|html)\b)'
      - '^\s*(?:error: )?(?:File not found: /\S+/BUILDROOT/|Installed \(but unpackaged\) file)'
      - '^\[(?:ERROR|FATAL)\] +(?:Non-parseable POM|Malformed POM|''dependencies\.dependency\.\w+'' for)'
      - '^\s*(?:error: )?(?:Directory not found: /\S+/BUILDROOT/|Empty %files file )'
      - '^error: line \d+: \S'
      - '^WorkflowScript: \d+: '
    category: code
    kind: build
    precedence: 48
    matches: 'make: *** No rule to make target ''src/old.c'', needed by ''old.o''.  Stop.'

  - id: build-task-failed
    pattern:
      - 'Execution failed for task '''
      - '\[ERROR\] Failed to execute goal'
      - 'COMPILATION ERROR'
      - '^FAILED: \S+'
      - 'ninja: job failed: '
      - 'error: failed to run custom build command for'
      - '^rake aborted!'
      - '''\S+'' errored after '
      - '^Failed to compile\.$'
      - '^error during build:'
    role: consequence
    category: code
    kind: build
    precedence: 32
    matches: 'Execution failed for task '':core:test''.'

  - id: build-exit
    pattern:
      - 'make(?:\[\d+\])?: \*\*\* '
      - 'recipe for target ''.*'' failed'
      - 'Target ''.*'' not remade because of errors'
      - 'ninja: (?:build stopped|subcommand failed)'
      - 'Configuring incomplete, errors occurred'
      - '\bBUILD FAIL(?:ED|URE)\b'
      - 'FAILURE: Build (?:failed with an exception|completed with \d+ failures)'
      - 'Build did NOT complete successfully'
      - 'scons: (?:\*\*\* |building terminated because of errors)'
      - '^Build FAILED'
      - 'ERROR: +\S+ commands failed'
      - 'returned with error code \d+'
      - 'rsync error: .*\(code \d+\)'
      - 'tar: (?:Error is not recoverable|Exiting with failure status|Child returned status)'
      - '^> Task \S+ FAILED'
      - 'error: Bad exit status from \S+/rpm-tmp'
      - '^RPM build errors:'
      - '^ERROR: Exception\(\S+\.src\.rpm\) Config\('
      - 'dpkg-buildpackage: error: \S+.* subprocess returned exit status'
    role: exit
    precedence: 26
    matches: 'make[2]: *** [Makefile:88: pool.o] Error 1'

  - id: build-noise
    pattern:
      - '\bError \d+ \(ignored\)'
      - '^-- (?:Could NOT find|Performing Test \S+ - Failed|Looking for .* - not found)'
      - '^checking .*\.\.\. '
      - 'Waiting for unfinished jobs'
      - '^\[ERROR\] *(?:$|-> \[Help|To see the full stack trace|Re-run Maven|For more information about the errors|\[Help \d|After correcting the problems)'
      - 'Run with --(?:stacktrace|info|scan)'
      - 'run with `RUST_BACKTRACE='
      - 'For more information about (?:this|an) error, try'
      - '^\[INFO\] .* \.{2,} ?(?:FAILURE|SKIPPED)(?: \[|$)'
      - '^\[ERROR\] +mvn <(?:args|goals)> -rf'
      - '^\[ERROR\] (?:Please refer to|See) .*(?:surefire-reports|dump files)'
    role: harmless
    precedence: 45
    matches: 'make: [Makefile:12: clean] Error 1 (ignored)'

  # A build goes on without its cache. sccache's log repeats the errors of every probe that configure ran.
  - id: build-cache-noise
    pattern:
      - 'sccache::\S+.* Compilation failed: Output \{'
      - '^sccache: (?:error: couldn''t connect to server|caused by: Connection refused)'
      - 'Could not (?:load|store) entry \S+ (?:from|in) remote build cache'
      - 'failed to configure registry cache importer'
      - '^(?:Cache (?:(?:read|write) errors|errors|timeouts)|Compilation failures) +\d+$'
      - 'If your build fails, please take a look at the log above'
    role: harmless
    precedence: 80
    matches: 'Could not load entry 9c1e from remote build cache: response status 502'

  - id: package-build-offline
    pattern:
      - 'Could not resolve host'
      - 'Temporary failure in name resolution'
      - 'Name or service not known'
      - 'dial tcp: lookup \S+ on '
    near: 'error: Bad exit status from \S+/rpm-tmp'
    category: config
    kind: dependency
    precedence: 79
    scope: tooling
    summary: The package's build tried to use the network, which mock and Koji turn off.
    fix: Add what it downloads to the sources or to BuildRequires.
    experiment: Run it again; if it passes, this build has a network, and that failed.
    matches: "curl: (6) Could not resolve host: example.org\nerror: Bad exit status from /var/tmp/rpm-tmp.x (%build)"
