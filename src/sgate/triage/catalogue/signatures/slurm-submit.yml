# What sbatch, salloc and srun say when a job is refused or does not start.
# Their general "submission failed" line ranks below the reason that they print before it.
defaults: {category: config, scope: tooling}
signatures:
  - id: slurm-policy-limit
    pattern:
      - 'error: (?P<limit>(?:QOS|Assoc)Max\w+Per(?:Job|Node|User)\w*)'
      - 'error: (?P<limit>QOSMin\w+|QOSNotAllowed|Max\w+PerAccount)'
    kind: policy-limit
    precedence: 77
    summary: The request breaks the cluster's limit {limit}.
    fix: Fit the time, nodes, CPUs, memory and GPUs to the limits in `sacctmgr show qos`, or use another QOS.
    matches:
      - 'sbatch: error: QOSMaxWallDurationPerJobLimit'
      - 'srun: error: QOSMinGRES'
      - 'salloc: error: QOSMaxGRESPerUser'

  - id: slurm-budget-spent
    pattern:
      - 'error: (?:QOS|Assoc)Grp\w*(?:Minutes|Wall)\w*'
      - 'breached requested QOS usage threshold'
    unless: 'RunMinutes'
    kind: budget
    precedence: 77
    summary: The account has used up its allocation.
    fix: Charge another account, or ask for more hours.
    matches: 'sbatch: error: AssocGrpBillingMinutes'
    misses: 'sbatch: error: AssocGrpCPURunMinutesLimit'

  - id: slurm-policy-unexplained
    pattern: 'Job violates accounting/QOS policy'
    kind: policy-limit
    precedence: 64
    summary: The job breaks an accounting or QOS limit; Slurm did not say which.
    fix: Compare the request and the number of queued jobs with `sacctmgr show qos`.
    matches: 'sbatch: error: Batch job submission failed: Job violates accounting/QOS policy (job submit limit, user''s size and/or time limits)'

  - id: slurm-invalid-partition
    pattern:
      - '[Ii]nvalid partition (?:name )?specified'
      - 'No partition specified or system default partition'
      - 'group not permitted to use this partition'
      - 'Requested nodes not in this partition'
    kind: partition
    precedence: 75
    summary: The partition does not exist or is closed to this job.
    fix: Choose a partition that `sinfo` lists for this user.
    matches:
      - 'sbatch: error: invalid partition specified: gpu-large'
      - 'srun: error: Unable to allocate resources: Invalid partition name specified'

  - id: slurm-invalid-account
    pattern:
      - 'Invalid account or account/partition combination specified'
      - 'Invalid (?:qos|wckey) specification'
      - '(?:submission failed|Unable to allocate resources): (?:Access/permission denied|Invalid user id)'
      - 'Access denied to requested reservation'
      - 'Requested reservation is invalid'
    kind: account
    precedence: 75
    summary: The account, QOS or reservation is not allowed here.
    fix: Use a combination from `sacctmgr show associations user=$USER`.
    matches: 'sbatch: error: Batch job submission failed: Invalid qos specification'

  - id: slurm-invalid-time
    pattern:
      - 'Requested time limit is invalid'
      - 'Time limit specification required'
      - 'Invalid --time specification'
      - '\(PartitionTimeLimit\)|Reason=PartitionTimeLimit'
    kind: time-limit
    precedence: 76
    summary: The job's time limit is missing, malformed or above the partition's.
    fix: Ask for a time within the limit that `sinfo -o "%P %l"` shows.
    matches: 'sbatch: error: Invalid --time specification'

  - id: slurm-impossible-request
    pattern:
      - 'Requested node configuration is not available'
      - 'Memory specification can not be satisfied'
      - 'CPU count per node can not be satisfied'
      - 'Temporary disk specification can not be satisfied'
      - 'Memory required by task is not available'
      - 'More processors requested than permitted'
      - '(?:Node|CPU|Task) count specification invalid'
      - 'Invalid generic resource \(gres\) specification'
      - 'Invalid Trackable RESource \(TRES\) specification'
      - 'Invalid (?:feature|license|job array|GRES) specification'
      - 'Invalid node name specified'
      - 'Requested GRES option unsupported'
      - '\(PartitionNodeLimit\)|\(PartitionConfig\)|\(BadConstraints\)'
      - '(?:Job size|Task distribution) specification (?:needs to be provided|invalid)'
      - 'Only allocated \d+ nodes asked for \d+'
      - 'No available node types can fulfill resource request'
      - '--cpus-per-task value exceeds that of job'
    kind: resources
    precedence: 75
    summary: No node of the partition can meet this request.
    fix: Compare the nodes, CPUs, memory, GPUs and features with `sinfo -N -o "%N %c %m %G %f %T"`.
    matches:
      - 'sbatch: error: Batch job submission failed: Requested node configuration is not available'
      - 'srun: error: Unable to create step for job 4102: More processors requested than permitted'

  - id: slurm-bad-script
    pattern:
      - 'Batch script contains DOS line breaks'
      - 'This does not look like a batch script'
      - 'Batch script is empty'
      - 'sbatch: error: Unable to open file'
      - 'Invalid directive found in batch script'
      - '\b(?:sbatch|srun|salloc): (?:unrecognized option|invalid option|option requires an argument)'
      - '\b(?:sbatch|srun|salloc): (?:error|fatal): .*(?:are mutually exclusive|Invalid numeric value|Invalid --\S+ specification)'
      - 'srun: fatal: cpus.per.task set by two different environment variables'
      - 'CPU binding outside of job step allocation'
      - 'Unable to layout tasks on given cpus'
      - 'Unable to satisfy cpu bind request'
    kind: batch-script
    precedence: 75
    summary: Slurm rejected the script or one of its options.
    matches:
      - 'sbatch: error: Batch script contains DOS line breaks (\r\n)'
      - 'srun: unrecognized option ''--container-image=base.sqsh'''
      - 'srun: fatal: SLURM_MEM_PER_CPU, SLURM_MEM_PER_GPU, and SLURM_MEM_PER_NODE are mutually exclusive.'

  - id: slurm-dependency
    pattern:
      - 'Job dependency problem'
      - 'DependencyNeverSatisfied'
    kind: dependency
    precedence: 72
    summary: The job depends on one that failed or no longer exists.
    matches: 'sbatch: error: Batch job submission failed: Job dependency problem'

  - id: slurm-never-starts
    pattern: '(?:\(|Reason=)(?P<limit>(?:QOS|Assoc)Max\w+Per(?:Job|Node)\w*|QOSMin\w+|Invalid(?:QOS|Account))\b'
    kind: policy-limit
    precedence: 48
    summary: The job will wait for ever, because it breaks the cluster's limit {limit}.
    fix: Fit the request to the limits in `sacctmgr show qos`, or use another QOS.
    matches: '   JobState=PENDING Reason=AssocMaxWallDurationPerJobLimit Dependency=(null)'

  - id: slurm-step-blocked
    pattern: 'step creation (?:temporarily|still) disabled, retrying'
    kind: step-blocked
    precedence: 38
    summary: A step waited for resources that another step of the same job holds.
    fix: Give srun `--overlap`, or `--exact` with its share of CPUs, memory and GPUs.
    experiment: Run `squeue --steps` while it waits; if the job has no other step, the controller is only slow.
    matches: 'srun: Job 7120 step creation temporarily disabled, retrying (Requested nodes are busy)'

  - id: slurm-step-unblocked
    pattern: 'step creation (?:temporarily|still) disabled, retrying'
    near: 'srun: Step created for '
    role: harmless
    precedence: 51
    matches: "srun: Job 52 step creation temporarily disabled, retrying\nsrun: Step created for job 52"

  - id: slurm-submit-filter
    pattern:
      - '\bsbatch: error: \S'
      - '\b(?:srun|salloc): error: (?:Unable to allocate resources|Job submit/allocate failed|cli_filter|lua: |[Ii]nvalid |--[a-z])'
      - '\b(?:sbatch|srun|salloc): fatal: \S'
    unless: '(?:failed|resources): (?:Unspecified error|Unexpected message)|Job violates accounting|: error: (?:[-=*]+|\d+ ERRORS? FOUND:? *)$'
    kind: rejected
    precedence: 62
    summary: Slurm, or the site's filter, refused the job.
    matches: 'sbatch: error: GPU jobs must name a project with --account'
    misses: 'sbatch: error: Batch job submission failed: Unspecified error'

  - id: other-scheduler-refused
    pattern:
      - '^qsub: (?!waiting for job|job \S+ (?:ready|completed))\S'
      - '\. Job not submitted\.$'
      - '^flux-\w+: ERROR: .*(?:policy limit|unsatisfiable|[Ii]nvalid queue)'
    kind: rejected
    precedence: 62
    summary: PBS, LSF or Flux refused the job.
    matches: 'qsub: Unknown queue'
    misses: 'qsub: waiting for job 52.pbs to start'

  - id: slurm-step-refused
    pattern: 'srun: error: Unable to create step for job \d+: (?!Job/step already)'
    role: consequence
    kind: step
    precedence: 39
    summary: Slurm refused to start a step inside the allocation.
    fix: Ask for no more in the step than the job holds.
    matches: 'srun: error: Unable to create step for job 52: Invalid Trackable resources'

  - id: slurm-submit-unexplained
    pattern:
      - '(?:submission failed|allocate failed|Unable to allocate resources): Unspecified error'
      - 'Failed to submit process to grid scheduler for execution'
    role: consequence
    kind: rejected
    precedence: 40
    matches: 'sbatch: error: Batch job submission failed: Unspecified error'
