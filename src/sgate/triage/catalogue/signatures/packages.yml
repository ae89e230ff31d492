# Package managers: names, versions and checksums that are wrong.
signatures:
  - id: package-not-found
    pattern:
      - 'Could not find a version that satisfies the requirement'
      - 'No matching distribution found for'
      - '\b(?:PackagesNotFoundError|ResolvePackageNotFound|EnvironmentNameNotFound|EnvironmentLocationNotFound)\b'
      - 'Could not find conda environment'
      - '^(?:SpecNotFound|EnvironmentFileNotFound): '
      - 'CondaHTTPError: HTTP 40[134]|UnavailableInvalidChannel'
      - 'E: (?:Unable to locate package|Package ''.*'' has no installation candidate|Version ''.*'' for ''.*'' was not found)'
      - 'E: Failed to fetch .* 404 +Not Found'
      - 'E: The repository ''.*'' (?:does not have|no longer has) a Release file'
      - 'Error: Unable to find a match'
      - 'npm (?:ERR!|error) (?:code (?:E404|ETARGET|E401|E403)|notarget No matching version)'
      - 'Could not find (?:artifact \S+ in|gem '')'
      - 'no matching package named `'
      - '\bunknown revision \S+$'
      - 'cannot find package "'
      - 'is not a supported wheel on this platform'
      - 'Could not open requirements file'
      - 'Error: No available formula'
      - 'is not available for this version of R'
      - 'Error: (?:No version for|No such variant) \S+ (?:satisfies|for spec)'
      - 'Error: Package ''\S+'' not found\.'
      - '^\s*(?:Error: )?No match for argument: \S'
      - 'No matching package to install: '''
      - 'nothing provides \S+.* needed by'
      - '^error: Failed build dependencies:'
      - 'ERROR: unable to select packages:'
      - 'error: target not found: \S'
      - 'Not a conda environment: /'
      - '\bERR_PNPM_(?:NO_MATCHING_VERSION|FETCH_40[134])\b'
      - 'error Couldn''t find (?:package|any versions for) "'
      - 'Could not resolve dependencies for project .*(?:was not found in|Failure to find|Could not find)'
      - '^\s*> Could not find [\w.-]+:[\w.-]+:'
      - 'Plugin \[id: .*\] was not found in any'
      - 'Non-resolvable (?:parent|import) POM.*(?:Could not find|Failure to find|was not found)'
      - 'error NU110[12]: Unable to find package'
      - 'ERROR: (?:Invalid requirement: |.* (?:is not installable|does not appear to be a Python project))'
      - 'but none of the providers can be installed'
    category: config
    kind: dependency
    precedence: 66
    scope: tooling
    summary: A package does not exist under this name or version.
    fix: Correct the name or version, or add the index that has it.
    matches:
      - 'ERROR: Could not find a version that satisfies the requirement torch==1.4.0 (from versions: 2.2.0, 2.3.0)'
      - 'E: Unable to locate package libfoo-dev'

  - id: package-conflict
    pattern:
      - 'ResolutionImpossible'
      - 'because these package versions have conflicting dependencies'
      - 'requires a different Python'
      - '\b(?:LibMamba)?UnsatisfiableError\b'
      - 'Could not solve for environment specs'
      - 'No solution found when resolving'
      - 'version solving failed'
      - 'npm (?:ERR!|error) (?:code ERESOLVE|ERESOLVE|(?:The )?`npm ci` (?:command )?can only install)'
      - 'The engine "node" is incompatible with this module'
      - 'The following packages have unmet dependencies'
      - 'Bundler could not find compatible versions'
      - 'requires [Rr]uby version '
      - 'Your requirements could not be resolved to an installable set of packages'
      - 'failed to select a version for'
      - '(?:==> Error:|Error:) (?:failed to concretize|concretization failed)'
      - 'lock ?file (?:\S+ )?needs to be updated'
      - 'pyproject\.toml changed significantly since poetry\.lock'
      - 'error: externally-managed-environment'
      - 'cannot be built because it requires rustc '
      - 'go\.mod requires go >= '
      - 'Unsupported class file major version'
      - '\bERR_PNPM_(?:OUTDATED_LOCKFILE|UNSUPPORTED_ENGINE|LOCKFILE_CONFIG_MISMATCH)\b'
      - 'The lockfile would have been modified by this install'
      - '(?:error|Fatal error compiling): (?:invalid (?:target|source) release|invalid flag: --release|release version \d+ not supported)'
      - 'has been compiled by a more recent version of the Java Runtime'
      - 'missing go\.sum entry for|go: updates to go\.mod needed'
      - 'npm (?:ERR!|error) code (?:EBADENGINE|EBADPLATFORM)'
      - 'ERR_OSSL_EVP_UNSUPPORTED'
    category: config
    kind: dependency
    precedence: 66
    scope: tooling
    summary: The required versions cannot be installed together.
    matches: 'npm ERR! code ERESOLVE'

  # The server may be at fault too, and its error then outranks this.
  - id: dependency-unresolved
    pattern:
      - 'Could not resolve dependencies for project '
      - 'or one of its dependencies could not be resolved'
      - 'Non-resolvable (?:parent|import) POM'
      - 'Could not resolve all (?:files|dependencies|artifacts|task dependencies) for configuration'
    category: config
    kind: dependency
    precedence: 49
    scope: tooling
    summary: A dependency could not be resolved.
    experiment: Run it again later; if it fails in the same way, the version or the repository's address is wrong.
    matches: '[ERROR] Plugin org.example:pack:1.0 or one of its dependencies could not be resolved'

  - id: publishing-refused
    pattern:
      - 'Failed to deploy artifacts: .*\b40[013]\b'
      - 'npm (?:ERR!|error) code (?:ENEEDAUTH|EOTP)'
      - 'gpg: (?:signing failed|no default secret key)'
      - 'Trusted publishing exchange failure'
    category: config
    kind: credentials
    precedence: 66
    scope: tooling
    summary: The job may not sign or publish the package.
    fix: Give the job the key or token, or renew it.
    matches: 'gpg: signing failed: No secret key'

  - id: package-unverified
    pattern:
      - 'THESE PACKAGES DO NOT MATCH THE HASHES'
      - '(?:sha256|md5) checksum failed for'
      - 'Checksum verification for \S+ using .* failed'
      - 'computed checksums? did NOT match'
      - 'E: The repository ''.*'' is not signed'
      - 'npm (?:ERR!|error) code EINTEGRITY'
      - '(?i)\b(?:md5|sha\d+)sum (?:did|does) not match'
      - 'GPG check FAILED|Transaction failed: Signature verification failed'
    category: config
    kind: checksum
    precedence: 70
    scope: tooling
    summary: A download does not match its recorded checksum or key.
    fix: Check why the file changed, then update the checksum or key.
    matches: '==> Error: ChecksumError: sha256 checksum failed for /tmp/stage/zlib-1.3.tar.gz'

  - id: package-lock-held
    pattern:
      - 'E: Could not get lock /var/(?:lib|cache)/'
      - 'dpkg was interrupted, you must manually run'
    category: node
    kind: package-lock
    precedence: 72
    severity: transient
    scope: tooling
    summary: Another process holds this node's package database.
    fix: Retry; turn off unattended upgrades on build nodes.
    matches: 'E: Could not get lock /var/lib/dpkg/lock-frontend. It is held by process 911 (unattended-upgr)'

  - id: cmake-download-failed
    pattern: '^\s+Each download failed!'
    near: 'status_code: (?:6|7|18|28|35|52|56)\b|returned error: 5\d\d'
    category: infra
    kind: download
    precedence: 59
    severity: transient
    scope: tooling
    summary: CMake could not download a dependency.
    fix: Retry; a local mirror or cache makes this rare.
    matches:
      - |2-
          Each download failed!
                  status_code: 28
    misses:
      - |2-
          Each download failed!
                  The requested URL returned error: 404

  - id: package-exit
    pattern:
      - '^npm (?:ERR!|error)(?: |$)'
      - 'error Command failed with exit code \d+'
      - '\bELIFECYCLE\b'
      - 'error: (?:subprocess-exited-with-error|metadata-generation-failed|legacy-install-failure)'
      - '(?:Failed building wheel for|Failed to build installable wheels|Could not build wheels for)'
      - 'did not run successfully\.'
      - 'ERROR: Command errored out with exit status'
      - 'E: Sub-process \S+ returned an error code'
      - '== FAILED: Installation ended unsuccessfully'
      - 'An error occurred while installing \S+ \('
      - '==> Error: (?:Terminating after first install failure|Installation request failed)'
    role: exit
    precedence: 26
    matches: 'npm ERR! code ELIFECYCLE'

  - id: package-noise
    pattern:
      - 'pip''s dependency resolver does not currently take into account'
      - 'This error originates from a subprocess, and is likely not a problem with pip'
      - '^npm (?:WARN|warn) '
      - 'Solving environment: .*failed with (?:initial frozen solve|repodata from)'
      - 'HTTP errors are often intermittent'
      - 'An HTTP error occurred when trying to retrieve this URL'
    role: harmless
    precedence: 68
    matches: 'ERROR: pip''s dependency resolver does not currently take into account all the packages that are installed.'
