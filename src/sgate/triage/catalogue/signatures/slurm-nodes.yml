# What Slurm says about a node that fails.
defaults: {category: node, scope: tooling}
signatures:
  - id: slurm-node-failure
    pattern:
      - 'ON \S+ CANCELLED AT \S+ DUE TO NODE FAILURE'
      - 'error: Node failure on (?P<node>[\w.\[\],-]+)'
      - 'due to failure of node (?P<node>[\w.-]+)'
      - 'Killing JobId=\d+ on failed node (?P<node>[\w.-]+)'
      - '(?:JobState=|\|| )(?:NODE|BOOT)_FAIL(?:\|| +\d+:\d+| Reason| \(|$)'
      - 'ON (?P<node>\S+) UNCORRECTABLE MEMORY ERROR AT'
      - 'Job requeued due to (?:node )?fail'
      - 'Node (?P<node>\S+) unexpectedly rebooted'
      - '(?i:\bjob\W{0,3}\d+.{0,40}(?:state|status)(?: is)?):? [''"]?(?:NODE|BOOT)_FAIL\b'
      - '^\W*(?:Job |Exit |Final )?(?:State|STATE) *[:=] *NODE_FAIL$'
    unless: '(?i)\b(?:unknown|unhandled|invalid) (?:job )?stat'
    kind: node-failure
    precedence: 92
    summary: A node failed under the job.
    fix: Retry on other nodes; `sinfo -R` gives the admin the reason.
    matches:
      - 'slurmstepd: error: *** JOB 811 ON n04 CANCELLED AT 2025-02-03T10:11:12 DUE TO NODE FAILURE, SEE SLURMCTLD LOG FOR DETAILS ***'
      - 'srun: error: Node failure on n07'
      - '811|train|NODE_FAIL|0:0'
      - 'SLURM-job ''811'' failed, SLURM status is: ''NODE_FAIL''.'
    misses: 'ValueError: unknown job state: NODE_FAIL'

  - id: slurm-node-not-ready
    pattern:
      - 'Nodes (?P<node>\S+) are still not ready'
      - 'Something is wrong with the boot of the nodes'
      - 'ResumeTimeout reached'
      - 'error: Nodes? (?P<node>\S+) not responding'
    kind: node-start
    precedence: 88
    summary: A node of the job did not come up.
    fix: Retry on other nodes, and have the admin check this one.
    matches: 'srun: error: Nodes cloud-4 are still not ready'

  - id: slurm-prolog
    pattern:
      - 'Prolog (?:failure|hung) on node (?P<node>[\w.-]+)'
      - '(?:error: |\] )(?:Job )?[Pp]rolog failed'
      - 'Reason=Prolog error'
      - '(?:launch|user env retrieval)[ _]failed[ _]requeued[ _]held'
      - 'ERROR: +nhc: +Health check failed'
      - 'reason set to: .*(?:[Hh]ealth ?check|NHC)'
      - 'error: .*[Pp]rolog\b.* (?:failed|exit status|timed out)'
    unless: 'TaskProlog|task_prolog|PrologSlurmctld'
    kind: prolog
    precedence: 88
    summary: The node's prolog or health check failed, so the job did not start.
    fix: Retry on other nodes; the admin finds the reason in the node's slurmd log.
    matches:
      - 'salloc: Prolog failure on node n12'
      - 'ERROR:  nhc:  Health check failed:  check_fs_mount:  /scratch not mounted'

  - id: slurm-task-launch
    pattern:
      - 'Task launch for \S+ failed on node (?P<node>[\w.-]+):'
      - 'error: (?:Unable to create|Could not create) (?:job |step )?cgroup'
      - 'error: (?:job_container|container_g_join|_create_ns)\b.*(?:failed|[Uu]nable)'
      - 'error: .*Slurmd could not (?:execve|fork|connect IO|create a batch|chown|set |spawn)'
      - 'error: Application launch failed: (?:Communication connection failure|Invalid job credential|Job credential expired|User not found on host)'
      - 'error: container_p_join: '
      - 'execve\(\): \S+/slurm_script: No such file or directory'
      - 'error: task \d+ launch failed: (?:Plugin initialization failed|Error configuring interconnect)'
    unless: 'Job/step already completing|Job credential revoked|Unable to layout tasks|Unable to satisfy cpu bind'
    kind: launch
    precedence: 82
    summary: Slurm could not start the job's tasks on a node.
    fix: Retry on other nodes, and have the admin check slurmd there.
    matches: 'srun: error: Task launch for StepId=52.0 failed on node n03: Communication connection failure'

  # The controller's log and sinfo also tell of nodes that the job never had.
  - id: slurm-node-drained
    pattern:
      - '[Nn]ode (?P<node>\S+) has low (?:real_memory|tmp_disk|socket\*core|cpu count)'
      - 'Reason=Low (?:RealMemory|TmpDisk|socket\*core|CPUs)'
      - 'gres/\w+ count (?:reported lower than configured|too low)'
      - '[Nn]ode (?P<node>\S+) state (?:set )?to (?:DRAIN|DOWN|INVAL)'
    role: consequence
    kind: drained
    precedence: 39
    summary: Slurm took a node out of service.
    fix: Retry on other nodes; `sinfo -R` gives the admin the reason.
    matches: 'error: Setting node n03 state to INVAL with reason:gres/gpu count reported lower than configured (7 < 8)'

  - id: node-cannot-find-user
    pattern:
      - 'Couldn''t determine user account information'
      - 'error: .*Group ID not found on host'
    kind: user-lookup
    precedence: 74
    severity: transient
    summary: The node cannot look up the job's user.
    fix: Retry on other nodes; have the admin check sssd or LDAP on this one.
    matches: 'FATAL:   Couldn''t determine user account information: user: unknown userid 5120'

  - id: slurm-unkillable
    pattern:
      - 'STEPD TERMINATED ON (?P<node>\S+) AT \S+ DUE TO JOB NOT ENDING WITH SIGNALS'
      - '(?:^|Reason=)Kill task failed'
    role: consequence
    kind: unkillable
    precedence: 58
    summary: The job's processes could not be killed, which points at a stuck driver or file system.
    fix: Have the admin check the node.
    matches: 'slurmstepd: error: *** JOB 52 STEPD TERMINATED ON n03 AT 2025-02-03T10:11:12 DUE TO JOB NOT ENDING WITH SIGNALS ***'
