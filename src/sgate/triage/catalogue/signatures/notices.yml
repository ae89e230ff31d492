# What libraries print in jobs that pass, without the word "warning" but with the words of an error.
defaults: {role: harmless, precedence: 60}
signatures:
  - id: machine-learning-notice
    pattern:
      - 'You should probably TRAIN this model'
      - 'you may observe unexpected behavior'
      - 'This IS (?:NOT )?expected if you are initializing'
      - 'The attention mask is not set and cannot be inferred'
      - 'Unable to register \S+ factory|computation placer already registered'
      - 'You may see slightly different numerical results'
      - 'Skipping registering GPU devices|Ignore above \S+ dlerror'
      - 'WARNING: All log messages before absl::InitializeLog'
      - '`Trainer\.fit` stopped: '
      - 'Local rendezvous is aborting with status: OUT_OF_RANGE'
      - 'The cache for model files in Transformers'
      - 'Token indices sequence length is longer than'
      - '^Some weights of \S+ were not initialized|^There were (?:missing|unexpected) keys in the checkpoint'
      - '^Missing logger folder: |that has Tensor Cores\. To properly utilize'
      - 'meta_optimizer\.cc:\d+\] \w+ failed: '
      - 'ERROR Failed to sample metric|Failed to detect the name of this notebook'
      - 'No such comm target registered'
    matches: 'You should probably TRAIN this model on a down-stream task'

  - id: login-notice
    pattern:
      - 'cannot find name for (?:group|user) ID'
      - 'error importing function definition for'
      - 'sh: (?:module|ml|which|scl|switchml|_module_raw): line 1: syntax error: unexpected end of file'
      - 'manpath: can''t set the locale|Setting LC_\w+ failed, using "C"'
      - 'error: ioctl\(TIOCGWINSZ\)|Not using a pseudo-terminal, disregarding'
      - 'module is insufficient to restore the system defaults'
      - 'QStandardPaths: '
      - ' MailType=[A-Z]'
    matches: '/usr/bin/id: cannot find name for group ID 1234'

  - id: runtime-notice
    pattern:
      - 'The following floating-point exceptions are signalling'
      - 'XDG_RUNTIME_DIR not set'
      - '^GROMACS reminds you: '
      - 'Fontconfig error: |^findfont: '
      - '^✖ \S+ +masks \S+$|to force all conflicts to become errors'
      - 'SLF4J: Failed to load class|StatusLogger No [Ll]og4j ?2 configuration file'
      - 'not found, will not be able to (?:mount|use) '
      - 'Matplotlib created a temporary'
      - 'Unable to init server: Could not connect'
      - 'No protocol specified$|Authorization required, but no authorization protocol'
      - 'Invalid MIT-MAGIC-COOKIE-1 key'
      - 'ibv_exp_query_device: invalid comp_mask|init_one_device\] error obtaining device attributes'
      - 'Set MCA parameter "orte_base_help_aggregate"'
      - 'slurmstepd\S*: error: (?:Unable to move pid \d+ to|error unlocking cgroup|problem deleting step cgroup)'
      - 'slurmstepd\S*: error: (?:Cannot write to cgroup\.procs|Unable to destroy container|_?cgroup_\w+)'
    unless: '^(?:Error|\w+Error)\b'
    precedence: 24
    matches: 'Note: The following floating-point exceptions are signalling: IEEE_DENORMAL'

  # Python's logging reports a message that it could not format, and goes on.
  - id: logging-error
    pattern: '^(?:TypeError|ValueError|UnicodeEncodeError|Message): '
    near: '^Call stack:$|^Arguments: [({]'
    precedence: 51
    matches: "TypeError: not all arguments converted during string formatting\nCall stack:"

  # It only counts repeats of a message above, whose name may sound like a fault.
  - id: mpi-repeats
    pattern: 'more process(?:es have| has) sent help message'
    unless: 'help-mpi-(?:api\.txt / mpi-abort|errors\.txt)'
    precedence: 85
    matches: '[n1:7] 3 more processes have sent help message help-mpi-btl-openib.txt / no active ports found'
