# OpenSSH and its like.
defaults: {scope: tooling}
signatures:
  - id: ssh-unreachable
    pattern:
      - 'ssh: connect to host \S+ port \d+: '
      - 'ssh: Could not resolve hostname \S+ Temporary failure'
      - '(?:ssh|kex)_exchange_identification: '
      - '(?:client_loop: send disconnect|packet_write_wait: .*|ssh_dispatch_run_fatal: .*): (?:Broken pipe|Connection)'
      - 'Connection timed out during banner exchange'
      - 'Connection to \S+ closed by remote host'
      - 'Connection (?:closed|reset) by \S+ port 22\b'
      - 'Timeout, server \S+ not responding'
      - 'Error reading SSH protocol banner'
      - '^lost connection$'
      - 'ssh: Could not resolve hostname \S+ (?:Try again|No address associated)'
      - 'mux_client_request_session: read from master failed'
      - 'System is booting up\. .*not permitted to log in'
      - 'JSchException: .*(?:Connection re|timed out|[Ss]ession is down)'
      - 'rsync error: timeout (?:in data send/receive|waiting for daemon)'
    unless: 'localhost|127\.0\.0\.1'
    category: infra
    kind: ssh
    precedence: 76
    severity: transient
    summary: The SSH connection failed or dropped.
    fix: Retry; if it lasts, check the host and its sshd.
    matches: 'kex_exchange_identification: read: Connection reset by peer'

  - id: ssh-denied
    pattern:
      - 'Permission denied \((?:publickey|gssapi|password|keyboard-interactive)'
      - 'Host key verification failed'
      - 'REMOTE HOST IDENTIFICATION HAS CHANGED'
      - 'Too many authentication failures'
      - 'UNPROTECTED PRIVATE KEY FILE'
      - 'Access denied by pam_slurm_adopt'
    category: config
    kind: credentials
    precedence: 76
    summary: SSH refused the key or did not trust the host.
    fix: Give the job an accepted key and the host's entry in known_hosts.
    matches: 'ci@login.example.org: Permission denied (publickey).'
