# What Slurm says about a job that runs or has ended.
signatures:
  - id: slurm-out-of-memory
    pattern:
      - 'Detected \d+ oom.kill events?'
      - 'srun: error: \S+ tasks? [\d,-]+: Out Of Memory'
      - '[Ee]xceeded (?:job|step) memory limit(?! at some point)'
      - 'exceeded (?:virtual )?memory limit \(\d+ > \d+\), being killed'
      - '(?:JobState=|State: |\|| )OUT_OF_ME(?:MORY|\+)(?:\|| +\d+:\d+| Reason| \(|$)'
      - '(?i:\bjob\W{0,3}\d+.{0,40}(?:state|status)(?: is)?):? [''"]?OUT_OF_MEMORY\b'
      - '^\W*(?:Job |Exit |Final )?(?:[Ss]tate|[Ss]tatus|STATE) *[:=] *OUT_OF_ME(?:MORY|\+)'
      - 'Some of your processes may have been killed by the cgroup out-of-memory'
    category: memory
    kind: host-memory
    precedence: 91
    summary: The job used more memory than it had asked Slurm for, and was killed.
    fix: Ask for more memory, or use less; `sacct -o MaxRSS,ReqMem` shows the peak.
    matches:
      - 'slurmstepd: error: Detected 1 oom_kill event in StepId=52.0. Some of the step tasks have been OOM Killed.'
      - 'srun: error: n03: task 2: Out Of Memory'
    misses: 'checkCudaErrors: CUDA_ERROR_OUT_OF_MEMORY'

  - id: site-memory-watcher
    pattern:
      - '(?i)\b(?:job|step|task|process|session)\b.{0,40}\bexceed(?:ed|s|ing) (?:\w+ ){0,3}(?:memory|RAM) (?:quota|limit|allocation|request)'
      - '(?i)\b(?:job|step|task|process)\b.{0,40}\bexceed(?:ed|s|ing) (?:its|the|your) (?:requested|allocated|reserved) (?:memory|RAM)'
      - '(?i)\b(?:kill|terminat|cancell)(?:ed|ing)\b.{0,60}\b(?:too much|excessive|more than (?:its|the) \w+) memory'
      - '(?i)\bkill(?:ed|ing)\b.{0,60}\bRSS\b.{0,30} > \d'
    unless: '(?i)\b(?:if|may|might|when|whose|that exceed)\b|at some point'
    category: memory
    kind: host-memory
    precedence: 77
    scope: tooling
    summary: The job was stopped for using more memory than it had asked for.
    fix: Ask for more memory, or use less.
    matches:
      - 'memguard: job 52 exceeds its memory allocation'
      - 'watcher: killing process 911, RSS 9100 MB > 8192 MB'
    misses: 'Jobs are killed if a process exceeds the memory limit.'

  - id: site-idle-watcher
    pattern: '(?i)\b(?:cancell?|kill|terminat)(?:ed|ing)\b.{0,60}\b(?:idle GPUs?|GPUs? (?:was|were) idle|(?:low|zero|no|0%) GPU (?:usage|utili[sz]ation))'
    unless: '(?i)\b(?:if|may|might|when|jobs|will)\b'
    category: config
    kind: idle
    precedence: 77
    scope: tooling
    summary: The site stopped the job because it did not use its GPUs.
    fix: Check that the program runs on the GPUs, or move the work without them to another job.
    matches: 'Job 52 was cancelled due to low GPU utilization'
    misses: 'Jobs will be cancelled for low GPU utilization.'

  # Page cache counts too, so jobs that pass also print this.
  - id: slurm-memory-peaked
    pattern: 'Exceeded (?:job|step) memory limit at some point'
    role: consequence
    category: memory
    kind: host-memory
    precedence: 50
    summary: The job reached the memory that it had asked Slurm for.
    fix: Ask for more memory, or use less; `sacct -o MaxRSS,ReqMem` shows the peak.
    matches: 'slurmstepd: error: Exceeded step memory limit at some point.'

  - id: slurm-time-limit
    pattern:
      - 'CANCELLED AT \S+ DUE TO TIME LIMIT'
      - 'has exceeded its time limit and its allocation has been revoked'
      - 'Time limit exhausted for JobId='
      - '(?:JobState=|State: |\d\|.*\|)TIMEOUT(?:\|| Reason| \()'
      - '\bTIMEOUT +0:\d+'
      - 'this job is timed-out'
      - '(?i:\bjob\W{0,3}\d+.{0,40}(?:state|status)(?: is)?):? [''"]?TIMEOUT\b'
      - '^\W*(?:Job |Exit |Final )?(?:State|STATE) *[:=] *TIMEOUT\b'
    category: timeout
    kind: unclear
    precedence: 40
    summary: The job reached its Slurm time limit.
    fix: Raise the limit if the job was still making progress; otherwise find where it stopped.
    matches: 'slurmstepd: error: *** JOB 52 ON n03 CANCELLED AT 2025-02-03T10:11:12 DUE TO TIME LIMIT ***'

  - id: slurm-cannot-execute
    pattern:
      - 'error: execve\(\): .*: (?:No such file or directory|Permission denied|Exec format error)'
      - 'error: Could not open std(?:out|err|in) file'
      - 'error: (?:Couldn''t find the specified plugin name for mpi|[Ii]nvalid MPI type|cannot find mpi plugin)'
      - 'error: TaskProlog failed'
      - 'task_prolog can not be executed'
      - 'slurmstepd\S*: error: (?:chdir\(|Unable to open ).*(?:No such file or directory|Permission denied)$'
      - 'srun: fatal: No command given to execute'
    category: config
    kind: launch
    precedence: 71
    scope: tooling
    summary: Slurm could not start the command or open its output.
    fix: Check that the program, the output folder and the MPI plugin exist on the compute nodes.
    matches: 'slurmstepd: error: execve(): ./solver: No such file or directory'

  - id: slurm-task-crashed
    pattern: 'srun: error: (?:\S+ )?tasks? [\d,-]+: (?:Segmentation fault|Aborted|Floating point exception|Trace/breakpoint trap)'
    role: consequence
    category: code
    kind: crash
    precedence: 52
    fix: For a backtrace, run the task under `gdb -batch -ex run -ex bt --args`, or with PYTHONFAULTHANDLER=1.
    matches: 'srun: error: n03: task 5: Segmentation fault (core dumped)'

  - id: slurm-cancelled
    pattern:
      - '\*\*\* (?:JOB|STEP) \S+ ON \S+ CANCELLED AT \S+ (?:DUE to SIGNAL \w+ )?\*\*\*'
      - 'Job allocation \d+ has been revoked'
      - 'srun: error: \S+ tasks? [\d,-]+: (?:Terminated|Killed)'
      - 'Unable to create step for job \d+: Job/step already completing or completed'
      - 'Expired or invalid job \d+'
      - 'Slurm job \d+ has expired'
      - 'srun: error: (?:Timed out waiting for job step to complete|Application launch failed)'
      - 'CANCELLED AT \S+ DUE TO TASK FAILURE'
      - '^\W*(?:Job |Exit |Final )?(?:State|STATE) *[:=] *CANCELLED\b'
    role: consequence
    precedence: 30
    matches:
      - 'slurmstepd: error: *** STEP 52.0 ON n03 CANCELLED AT 2025-02-03T10:11:12 ***'
      - 'srun: error: n03: tasks 0-3: Terminated'

  - id: slurm-task-exit
    pattern:
      - 'srun: error: \S+ tasks? [\d,-]+: Exited with exit code \d+'
      - 'Terminating (?:StepId=|job step )\d'
      - 'srun: Job step aborted'
      - 'srun: (?:Force Terminated|forcing job termination|First task exited)'
      - '^\W*(?:Job |Exit |Final )?(?:State|STATE) *[:=] *FAILED\b'
    role: exit
    precedence: 28
    matches: 'srun: error: n03: task 0: Exited with exit code 1'

  - id: slurm-noise
    pattern:
      - 'couldn''t chdir to .*going to /tmp instead'
      - 'Unable to create TMPDIR \['
      - 'error: Setting TMPDIR to /tmp'
      - 'task/cgroup: unable to add task\[pid=\d+\] to memory cg'
      - 'error: (?:_is_a_lustre_fs|acct_gather_\w+|_cgroup_procs_check|common_file_write_\w+)\b'
      - 'Job has not timed out\. Ran'
      - 'Bypassing signal SIG'
      - 'Exiting gracefully after preemption/timeout'
      - 'error: (?:Unable to unlink domain socket|_is_a_lwp)'
      - 'error: spank: \S+ Plugin file not found'
      - 'error: TMPDIR \[\S+ is not writeable'
    role: harmless
    precedence: 66
    matches: 'slurmstepd: error: couldn''t chdir to `/home/ci'': No such file or directory: going to /tmp instead'

  - id: slurm-namespace-gone
    pattern: 'error: container_[pg]_join\b'
    near: 'CANCELLED AT \S|Detected \d+ oom.kill'
    role: harmless
    precedence: 83
    matches: "*** JOB 52 ON n03 CANCELLED AT 2025-02-03T10:11:12 ***\nslurmstepd: error: container_g_join(52): No such file"
