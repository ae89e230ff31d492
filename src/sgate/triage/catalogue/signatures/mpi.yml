# Open MPI, MPICH, Intel MPI and PMIx.
signatures:
  - id: mpi-not-enough-slots
    pattern:
      - 'There are not enough slots available in the system'
      - 'All nodes which are allocated for this job are already filled'
      - 'A request was made to bind to that would result in binding more'
      - 'The requested number of processes exceeds the allocated'
      - 'was unable to allocate enough resources to start your application'
      - 'Your job has requested (?:a conflicting number of processes|more cpus per process)'
      - 'Your job failed to map\.'
      - 'While computing bindings, we found no available cpus'
      - 'A request was made to bind to \S+ but an appropriate target'
    category: config
    kind: slots
    precedence: 75
    scope: tooling
    summary: mpirun was asked for more ranks than the allocation has slots.
    fix: Ask Slurm for as many tasks as there are ranks, or pass `--oversubscribe`.
    matches: 'There are not enough slots available in the system to satisfy the 8'

  - id: mpi-launch-setup
    pattern:
      - 'has detected an attempt to run as root'
      - 'was unable to (?:find the specified executable file|launch the specified application)'
      - 'The application appears to have been direct launched using "srun"'
      - 'OMPI was not built with SLURM''s PMI'
      - 'HYDU_create_process.*execvp error on file'
      - 'Symbol `(?:orte|opal|ompi|prte)_\w+'' has different size in shared object'
      - 'Unable to start a daemon on the local node'
      - 'It looks like (?:orte|opal|pmix|prte)_init failed'
      - 'PMI2_Init failed to in'
      - 'process starter for OpenMPI was unable to locate'
      - 'selected pml \w+, but peer .* selected pml'
      - 'No components were able to be opened in the \w+ framework'
      - 'requested more processes than the ppr'
      - '[Uu]nable to open (?:the )?(?:host|machine|rank) ?file'
      - 'There are no allocated resources for the application'
      - 'GPU_SUPPORT_ENABLED is requested, but GTL library is not linked'
      - 'No executable was specified on the mpi(?:run|exec) command line'
      - '^mpi(?:run|exec)\S*: Error: unknown option'
      - '\[mpiexec@\S+\] .*unrecognized argument'
      - 'was unable to start the specified application'
      - '^\S*(?:mpirun|mpiexec|orterun|prterun) could not find anything to do'
      - 'A hostfile was provided that contains'
      - 'of the requested hosts (?:is|are) not included in the current allocation'
      - 'Open RTE (?:detected a (?:parse error|bad parameter) in|was unable to open) the hostfile'
      - 'There are no available nodes allocated to this job|No nodes are available for this job'
      - 'Conflicting directives for \w+ policy|The specified \w+ policy is not recognized'
      - 'Open MPI detected a mismatch in versions between two processes'
      - 'was not able to find the executable "orted"|No available launching agents were found'
      - 'Open MPI tried to fork a new process via the "execve" system call but'
    category: config
    kind: mpi-launch
    precedence: 74
    scope: tooling
    summary: MPI is launched in a way that this installation does not support.
    fix: Check the program's path, and match `srun --mpi` to how MPI was built.
    matches: 'mpirun has detected an attempt to run as root.'

  # PMIx prints the same of a security component that it can do without.
  - id: mpi-component-missing
    pattern: 'A requested component was not found, or was unable to be opened'
    near: '^Framework: +(?!psec|gds|pnet|psquash)\w|PMIX ERROR: .* in file \S*pmix_server\.c|_init failed'
    category: config
    kind: mpi-launch
    precedence: 74
    scope: tooling
    summary: MPI was told to use a component that this installation lacks.
    fix: Compare the `--mca` options and OMPI_MCA variables with `ompi_info`.
    matches: "A requested component was not found, or was unable to be opened.  This\nFramework: pml"
    misses: "A requested component was not found, or was unable to be opened.  This\nFramework: psec"

  - id: mpi-no-transport
    pattern:
      - 'At least one pair of MPI processes are unable to reach each other'
      - 'MPI_INIT has failed because at least one MPI process is unreachable'
      - 'None of the TCP networks specified to be included'
    category: config
    kind: fabric-setup
    precedence: 58
    summary: MPI has no transport that joins all of its ranks.
    fix: Check the `btl`, `pml` and `if_include` settings against the nodes' networks.
    experiment: Run the same commit on other nodes; if it passes there, one of these is set up differently.
    matches: 'At least one pair of MPI processes are unable to reach each other for'

  - id: mpi-misuse
    pattern:
      - '\bMPI_ERR_(?:TRUNCATE|RANK|COUNT|TYPE|TAG|COMM|BUFFER|ARG|ROOT|OP|REQUEST|WIN|RMA_\w+)\b'
      - 'Fatal error in (?:P?MPI|internal)_\w+: (?:Invalid|Message truncated)'
      - 'Attempting to use an MPI routine (?:\S+ )?(?:before initializing|after finalizing)'
      - 'function was called (?:before MPI_INIT|after MPI_FINALIZE)'
      - 'The function MPI_FINALIZE was invoked (?:before|multiple times)'
    category: code
    kind: mpi-call
    precedence: 57
    matches: '[n03:911] *** MPI_ERR_TRUNCATE: message truncated'

  - id: mpi-init-failed
    pattern:
      - '(?:Fatal error|An error occurred) in (?:P?MPI|internal)_Init'
      - 'It looks like MPI_INIT failed for some reason'
    role: consequence
    category: config
    kind: mpi-launch
    precedence: 39
    summary: MPI could not start.
    fix: Check that the launcher, the MPI library and its network settings belong together.
    matches: '*** An error occurred in MPI_Init_thread'

  - id: mpi-daemon-lost
    pattern:
      - 'PMIX ERROR: '
      - 'mpi/pmix\w*: ERROR'
      - '_pmi\w*_\w+:.*(?:failed|timeout)'
      - '\b(?:ORTE|PR?RTE) (?:daemon has unexpectedly failed|was unable to reliably start)'
      - 'An MPI communication peer process has unexpectedly disconnected'
      - 'ORTE (?:does not know how to route a message|is unable to establish a communication connection)'
      - 'A daemon (?:\(pid \d+\) )?died unexpectedly'
      - 'A critical communication path was lost to|An internal error has occurred in ORTE'
      - 'has detected that a required daemon terminated'
    role: consequence
    category: unknown
    kind: peer-lost
    precedence: 45
    summary: MPI could not start or reach its launcher on another node.
    fix: Look for what that node printed, and check that MPI is on its PATH.
    matches: 'ORTE was unable to reliably start one or more daemons.'

  # A rank that dies is reported by this daemon; when the daemon itself goes, so has its node or link.
  - id: mpi-node-lost
    pattern: '(?:ORTE|PRTE) has lost communication with a remote daemon'
    role: consequence
    category: node
    kind: node-lost
    precedence: 47
    scope: tooling
    summary: MPI lost contact with one of the job's nodes.
    fix: Retry on other nodes; look for a reboot or the OOM killer on the node that is named below.
    matches: 'ORTE has lost communication with a remote daemon.'

  - id: mpi-rank-crashed
    pattern:
      - 'exited on signal (?:6|8|11)\b'
      - '(?:KILLED BY SIGNAL|EXIT STRING): (?:(?:6|8|11)\b|Segmentation fault|Aborted)'
    role: consequence
    category: code
    kind: crash
    precedence: 53
    fix: For a backtrace, run the ranks under `gdb -batch -ex run -ex bt --args`.
    matches: 'mpirun noticed that process rank 3 with PID 911 on node n03 exited on signal 11 (Segmentation fault).'

  - id: mpi-abort
    pattern:
      - 'MPI_ABORT was invoked on rank'
      - 'has exited due to process rank'
      - 'application called MPI_Abort'
      - 'Fatal error in (?:P?MPI|internal)_\w+'
      - '\*\*\* An error occurred in MPI_'
      - 'has exited due to a process exiting without calling'
      - 'sent help message help-mpi-(?:api\.txt / mpi-abort|errors\.txt)'
    unless: 'Other MPI error|See the MPI_ERROR field|(?:MPI|internal)_Init'
    role: consequence
    category: code
    kind: abort
    precedence: 41
    matches: 'MPI_ABORT was invoked on rank 3 in communicator MPI_COMM_WORLD'

  # Simulation codes print their own diagnosis, in any form, and then abort.
  - id: error-before-abort
    pattern:
      - '\b(?:ERROR|FATAL)(?::| in | on proc| at )'
      - '^\s*Fatal error:'
      - '\bFAIL(?:ED|URE)?(?::|$| on | at )'
      - '(?i)(?:, expected |, but expected |\bexpected .*\b(?:got|found|actual)\b|\bmismatch (?:at|in|on)\b|\bdiverged\b|did not converge)'
      - '(?i)\b(?:is |falls? )?(?:below|above) the (?:threshold|baseline|minimum|budget)\b'
    unless:
      - '(?:srun|slurmstepd|pyxis|salloc|sbatch)\S*: |\b(?:UC[XC]|NCCL|MPICH|PMIX|OPAL|ORTE) |Job failed|\[ERROR\]'
      - '(?i)memory|time[d ]*out|not found|no such|denied|connect|download|fetch'
      - '^FATAL: {3}|MPI_Init'
    near: 'MPI_A(?:BORT|bort)|srun: error: \S+ tasks? [\d,-]+: Exited with exit code|mpi(?:run|exec) (?:detected|has exited)|Primary job +terminated'
    role: consequence
    category: code
    kind: abort
    precedence: 42
    matches:
      - |-
        ERROR: Lost atoms: original 4000 current 3998
        srun: error: n03: task 0: Exited with exit code 1
    misses: 'ERROR: Lost atoms: original 4000 current 3998'

  - id: mpi-exit
    pattern:
      - 'Primary job +terminated normally, but \d+ process returned'
      - 'detected that one or more processes exited with non-zero status'
      - 'BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES'
      - '\*\*\* (?:Process received signal|End of error message) \*\*\*'
      - 'forrtl: error \(78\): process killed \(SIGTERM\)'
      - 'Fatal error in (?:P?MPI|internal)_\w+: (?:Other MPI error|See the MPI_ERROR field)'
      - 'one of the processes terminated badly'
      - 'KILLED BY SIGNAL: 15\b'
      - 'exited on signal 15\b'
      - 'noticed that the job aborted'
    role: exit
    precedence: 28
    matches: 'mpirun detected that one or more processes exited with non-zero status, thus causing'

  - id: mpi-noise
    pattern:
      - 'There was an error initializing an OpenFabrics device'
      - 'No OpenFabrics connection schemes reported'
      - 'to see all help / error messages'
      - 'MPI_ERRORS_ARE_FATAL \(processes in this communicator'
      - 'PMIX ERROR: \S+ in file \S*(?:dstore_base|gds_ds\d+)'
      - 'key \[-NONEXIST-KEY\] was not found'
      - '^A requested component was not found, or was unable to be opened'
      - 'PMIx stopped checking at the first component that it did not find'
      - '^libfabric:\d+:.*<(?:info|debug|trace)>'
      - 'mca_base_component_repository_open: .*\(ignored\)'
      - 'YOU CAN IGNORE THE BELOW CLEANUP MESSAGES'
    role: harmless
    precedence: 50
    matches: 'WARNING: There was an error initializing an OpenFabrics device.'
