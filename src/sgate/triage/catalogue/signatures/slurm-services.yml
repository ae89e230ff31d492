# The Slurm controller, its database and munge.
defaults: {category: infra, scope: tooling}
signatures:
  - id: slurm-controller-down
    pattern:
      - 'Unable to contact slurm controller'
      - 'Socket timed out on send/recv operation'
      - '[Cc]ontroller (?:is )?in standby mode'
      - 'Slurmctld\(primary\) at \S+ is DOWN'
      - '(?:submission failed|Unable to allocate resources|allocate failed|slurm_load_\w+(?: error)?|slurm_receive_msgs?): (?:Zero Bytes were transmitted|Unexpected message received|Connection re|(?:Communication|Message) \w+ failure|Transport endpoint|Insane message length|No route to host)'
      - 'Rate limit exceeded, please retry (?:momentarily|later)'
      - 'I/O error writing script/environment to file'
      - 'Slurm internal error, contact system administrator'
      - '(?:submission failed|slurm_load_\w+(?: error)?|slurm_receive_msg): Connection timed out'
    unless: 'Task launch for|slurm_receive_msgs: \[\['
    kind: controller
    precedence: 80
    severity: transient
    summary: The Slurm controller did not answer.
    fix: 'Retry after a pause, but check with `squeue` first: the job may have been accepted.'
    matches:
      - 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation'
      - 'slurm_load_jobs error: Unable to contact slurm controller (connect failure)'

  - id: slurm-configuration-source
    pattern:
      - 'resolve_ctls_from_dns_srv: res_nsearch error'
      - 'DNS SRV lookup failed'
      - 'Could not establish a configuration source'
      - '_establish_config_source: failed to fetch config'
      - 'Unable to establish control(?:ler)? machine'
      - 'error: (?:slurm_set_addr|get_addr_info): (?:Unable to resolve|getaddrinfo\(\) failed)'
      - 'Unable to resolve "\S+": Host name lookup failure'
      - 'error: .*Can''t find an address, check slurm\.conf'
    kind: controller
    precedence: 80
    severity: transient
    summary: The Slurm client could not find its controller.
    fix: Retry; if it lasts, have the admin check DNS and slurm.conf on this host.
    matches: 'sinfo: error: fetch_config: DNS SRV lookup failed'

  - id: slurm-database-down
    pattern:
      - 'slurm_persist_conn_open\w*: failed to open persistent connection'
      - 'Problem talking to the database'
      - 'Sending PersistInit msg'
      - 'error: slurmdbd: '
      - 'sacct\w*: error: .*Unable to connect to database'
    kind: accounting
    precedence: 78
    severity: transient
    summary: The Slurm accounting database did not answer.
    fix: Retry later; `squeue` and `scontrol show job` work without it.
    matches: 'sacct: error: Problem talking to the database: Connection refused'

  - id: slurm-authentication
    pattern:
      - 'Munge (?:en|de)code failed'
      - 'If munged is up, restart with --num-threads'
      - 'Failed to access "[^"]*munge\.socket'
      - 'Protocol authentication error'
      - 'Error generating job credential'
      - 'Incompatible versions of client and server code'
      - '(?:Expired|Rewound) credential'
      - '(?:failed|resources|error): (?:Invalid authentication credential$|Authentication credential invalid|Failed to connect to authentication agent)'
    kind: munge
    precedence: 80
    severity: transient
    summary: Slurm's hosts could not authenticate each other.
    fix: Have the admin check munged, its key, the clocks and the Slurm versions.
    matches: 'sbatch: error: Munge encode failed: Failed to connect to "/run/munge/munge.socket.2": Connection refused'
