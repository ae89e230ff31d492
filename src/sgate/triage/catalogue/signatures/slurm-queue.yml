# Jobs that Slurm could run, but not now: limits, full queues and closed partitions.
signatures:
  - id: slurm-submit-limit
    pattern:
      - 'error: (?:QOS|Assoc)(?:MaxSubmitJob|GrpSubmitJob|MaxJobs|GrpJobs)\w*'
      - 'error: MaxSubmitJobsPerAccount'
      - 'MaxJobCount limit reached'
      - 'Slurm temporarily unable to accept job'
      - 'Slurm job queue full'
      - 'Unable to create job record, try again'
      - '(?:submission failed|Unable to allocate resources): Resource temporarily unavailable'
      - 'qsub: (?:would exceed .*limit|Maximum number of jobs|.*\bjobs per (?:user|group))'
      - 'Pending job threshold reached'
      - '(?i)\b(?:sbatch|srun|salloc): error: .*(?:too many (?:\w+ )?jobs|reached .*jobs? .*limit|(?:maximum|max) (?:number of )?(?:\w+ )?jobs|already ha(?:s|ve) \d+ (?:\w+ )?jobs)'
    category: capacity
    kind: submit-limit
    precedence: 78
    severity: transient
    scope: tooling
    summary: The scheduler refused the job because too many are queued already.
    fix: Submit again once some jobs have ended, or submit fewer at a time.
    matches:
      - 'sbatch: error: QOSMaxSubmitJobPerUserLimit'
      - 'sbatch: error: AssocGrpSubmitJobsLimit'
      - 'sbatch: error: Slurm temporarily unable to accept job, sleeping and retrying'
    misses: 'sbatch: error: QOSMaxWallDurationPerJobLimit'

  - id: slurm-group-limit
    pattern: 'error: (?:QOS|Assoc)Grp\w+'
    category: capacity
    kind: group-limit
    precedence: 76
    severity: transient
    scope: tooling
    summary: The account's other jobs hold all that it may use at once.
    fix: Submit again once some have ended.
    matches: 'sbatch: error: QOSGrpCpuLimit'

  # With --immediate, a full queue is reported as "Connection timed out".
  - id: slurm-queue-full
    pattern:
      - 'Unable to allocate resources: Connection timed out'
      - 'Immediate execution impossible'
      - 'Job can not start immediately'
      - 'Licenses currently unavailable'
      - '(?:submission failed|allocate failed|Unable to allocate resources): Requested nodes are busy'
      - 'Job submit/allocate failed: Connection timed out'
      - '\b(?:srun|salloc): (?:error: )?Allocation request timed out'
      - 'JobState=DEADLINE\b'
    category: capacity
    kind: queue-wait
    precedence: 78
    severity: transient
    scope: tooling
    summary: The job did not get its resources in the time allowed.
    fix: Retry, wait longer, or name more partitions.
    matches:
      - 'salloc: error: Unable to allocate resources: Connection timed out'
      - 'srun: error: Unable to allocate resources: Requested nodes are busy'

  - id: slurm-partition-closed
    pattern:
      - 'Required partition not available \(inactive or drain\)'
      - '(?:error|failed): .*Required node not available \(down, drained or reserved\)'
      - '(?:error|failed): .*Requested partition configuration not available now'
      - 'Job can not start due to maintenance reservation'
      - 'Requested reservation not usable now'
      - 'Partition in DOWN state'
      - 'System submissions disabled'
      - '(?i)\b(?:sbatch|srun|salloc): error: .*(?:(?:in|under|for|during) maintenance|not accepting (?:new )?jobs)'
    category: capacity
    kind: unavailable
    precedence: 76
    severity: transient
    scope: tooling
    summary: The nodes that the job needs are down, drained or reserved.
    fix: Retry later or use another partition; `sinfo -R` gives the reason.
    matches: 'sbatch: error: Batch job submission failed: Required partition not available (inactive or drain)'

  - id: slurm-still-queued
    pattern:
      - '\b(?:srun|salloc): Required node not available \(down, drained or reserved\)'
      - '\b(?:srun|salloc): Requested partition configuration not available now'
      - 'ReqNodeNotAvail'
      - 'Nodes required for job are DOWN, DRAINED or reserved'
      - '(?:\(|Reason=)(?:PartitionDown|PartitionInactive|(?:QOS|Assoc)Grp\w+|(?:QOS|Assoc)Max(?:Jobs\w*|\w+PerUser\w*))\b'
    role: consequence
    category: capacity
    kind: queue-wait
    precedence: 46
    severity: transient
    scope: tooling
    summary: 'The job stayed in the queue: its nodes are unavailable, or a limit holds it back.'
    fix: Retry later or use another partition; `sinfo -R` gives the reason.
    matches:
      - 'srun: Required node not available (down, drained or reserved)'
      - '     7120  gpu  train  ci PD  0:00  1 (QOSGrpGRES)'

  - id: queue-wait-given-up
    pattern:
      - '(?i)\bjob\b.{0,40}(?:did not|didn''t|never) (?:start|get (?:a node|resources|an allocation))'
      - '(?i)(?:timed out|gave up|giving up)\b.{0,40}waiting (?:for (?:an? )?(?:allocation|resources|nodes?\b)|in (?:the )?queue)'
      - '(?i)\bstill (?:pending|queued|in (?:the )?queue) after'
    near: 'PENDING|\bPD\b|[Qq]ueue|[Pp]ending'
    category: capacity
    kind: queue-wait
    precedence: 47
    severity: transient
    scope: tooling
    summary: The job was still in the queue when the wait for it ended.
    fix: Retry, wait longer, or name more partitions.
    matches:
      - |-
        job 7120 PENDING (Resources)
        job 7120 did not start within 4 hours
    misses: 'the cleanup job did not start'

  - id: slurm-waiting
    pattern: '\b(?:srun|salloc): job \d+ queued and waiting for resources'
    role: consequence
    category: capacity
    kind: queue-wait
    precedence: 41
    severity: transient
    scope: tooling
    summary: The job never left the queue.
    fix: Retry, wait longer, or name more partitions.
    matches: 'salloc: job 7120 queued and waiting for resources'

  - id: slurm-started
    pattern:
      - '\b(?:srun|salloc): job \d+ has been allocated resources'
      - 'salloc: Granted job allocation \d+'
      - 'srun: Step created for (?:job |StepId=)'
      - 'salloc: Nodes \S+ are ready for job'
      - '(?:JobState=|state:? |\d )RUNNING\b'
    role: recovery
    category: capacity
    matches: 'srun: job 7120 has been allocated resources'

  - id: slurm-submitted
    pattern: 'Submitted batch job \d+'
    role: recovery
    matches: 'Submitted batch job 7120'

  - id: slurm-preempted
    pattern:
      - 'CANCELLED AT \S+ DUE TO PREEMPTION'
      - 'this job is preempted'
      - '(?:JobState=|\|| )PREEMPTED(?:\|| +\d+:\d+| Reason| \(|$)'
      - 'JobId=\d+ has been (?:requeued|killed) to reclaim resources'
      - 'TERM_PREEMPT'
      - '(?i)\b(?:job|allocation) (?:\d+ )?(?:was|got|has been|is being) preempted'
      - '(?i:\bjob\W{0,3}\d+.{0,40}(?:state|status)(?: is)?):? [''"]?PREEMPTED\b'
      - '^\W*(?:Job |Exit |Final )?(?:State|STATE) *[:=] *PREEMPTED$'
    unless: '(?i)\b(?:unknown|unhandled|invalid) (?:job )?stat|\b(?:request|seq(?:uence)?) \S*\d'
    category: capacity
    kind: preempted
    precedence: 94
    severity: transient
    scope: tooling
    summary: A job of higher priority took the nodes.
    fix: Retry, or use a QOS that is not preempted.
    matches: 'slurmstepd: error: *** STEP 52.0 ON n03 CANCELLED AT 2025-02-03T10:11:12 DUE TO PREEMPTION ***'
    misses: 'scheduler: request 41 status: PREEMPTED'

  - id: slurm-requeued
    pattern: 'CANCELLED AT \S+ DUE TO JOB REQUEUE'
    category: capacity
    kind: requeued
    precedence: 46
    severity: transient
    scope: tooling
    summary: Slurm stopped the job to queue it again.
    fix: Look at its next run; `sacct --duplicates` lists them all.
    matches: 'slurmstepd: error: *** JOB 52 ON n03 CANCELLED AT 2025-02-03T10:11:12 DUE TO JOB REQUEUE ***'
