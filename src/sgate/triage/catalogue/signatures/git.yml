# git and Git LFS.
signatures:
  - id: git-transfer-failed
    pattern:
      - 'RPC failed; (?:curl \d+|result=\d+|HTTP (?:5\d\d|429))'
      - 'fetch-pack: unexpected disconnect'
      - 'fatal: early EOF'
      - 'fatal: unable to access ''.*(?:Could not resolve|Failed (?:to )?connect|timed out|returned error: (?:5\d\d|429)|Connection re|gnutls_handshake|GnuTLS recv|SSL_ERROR_SYSCALL|Empty reply|(?:Recv|Send) failure)'
      - 'remote: (?:Internal Server Error|fatal: .*GitLab is currently unable)'
      - 'fatal: unable to connect to \S+:$'
      - '(?:LFS: Server error|batch response: .*(?:i/o timeout|connection reset|Rate limit exceeded|Server error))'
      - '(?:fatal|error): .*bytes of body are still expected'
      - 'fatal: unable to access ''.*(?:SSL_read|SSL_connect|Connection was reset|end of file|HTTP/?2|Operation too slow|Proxy CONNECT aborted|TLS connection was non-properly terminated)'
      - 'fatal: protocol error: bad pack header'
      - 'GitLab is not responding'
    category: infra
    kind: git
    precedence: 74
    severity: transient
    scope: tooling
    summary: The connection to the git server failed.
    fix: Retry; a shallow clone is less exposed.
    matches: 'error: RPC failed; curl 92 HTTP/2 stream 5 was not closed cleanly: CANCEL (err 8)'

  - id: git-commit-gone
    pattern:
      - 'fatal: reference is not a tree'
      - 'fatal: (?:bad object|unable to read tree|bad revision|Not a valid object name|Invalid revision range|invalid reference)'
      - '(?i)couldn''t find remote ref'
      - 'upload-pack: not our ref'
      - 'Server does not allow request for unadvertised object'
      - 'Remote branch \S+ not found in upstream'
      - 'Couldn''t find any revision to build'
      - 'did not match any file\(s\) known to git'
      - 'but it did not contain [0-9a-f]{7}'
      - 'fatal: ambiguous argument ''.*unknown revision'
    category: config
    kind: commit-gone
    precedence: 75
    scope: tooling
    summary: The commit or branch is not there, as after a force-push or in a shallow clone.
    fix: Run the branch's current head, or fetch more history.
    matches: 'fatal: couldn''t find remote ref refs/pull/88/merge'

  - id: git-denied
    pattern:
      - 'fatal: Authentication failed for'
      - 'fatal: could not read (?:Username|Password) for'
      - '(?:remote|ERROR): Repository not found'
      - 'fatal: repository ''.*'' (?:not found|does not exist)'
      - 'HTTP Basic: Access denied'
      - 'fatal: unable to access ''.*returned error: 40[134]'
      - 'remote: Permission to \S+ denied'
      - 'This repository (?:is over its data quota|exceeded its LFS budget)'
      - 'LFS: Client error: '
      - 'Object does not exist on the server'
      - 'fatal: No url found for submodule path'
    category: config
    kind: credentials
    precedence: 75
    scope: tooling
    summary: The repository does not exist, or the job may not use it.
    fix: Check its address, and the job's token or key.
    matches: 'fatal: could not read Username for ''https://git.example.org'': No such device or address'

  - id: git-cannot-publish
    pattern:
      - 'fatal: (?:empty ident name|unable to auto-detect email address)'
      - '! \[(?:remote )?rejected\] .*\((?:fetch first|non-fast-forward|protected branch|refusing to allow)'
    category: config
    kind: git-push
    precedence: 52
    scope: tooling
    summary: The job could not commit or push.
    matches: ' ! [rejected]        main -> main (fetch first)'

  - id: git-unsafe-directory
    pattern:
      - 'fatal: detected dubious ownership in repository'
      - 'fatal: unsafe repository'
    category: config
    kind: workspace
    precedence: 48
    scope: tooling
    summary: git distrusts a checkout that belongs to another user.
    fix: Add it to `safe.directory`, or run as its owner.
    matches: 'fatal: detected dubious ownership in repository at ''/work/app'''

  - id: git-stale-workspace
    pattern:
      - 'Unable to create ''\S+\.lock'': File exists'
      - 'error: object file \S+ is empty'
      - 'fatal: (?:loose object \S+ .*is corrupt|index file corrupt)'
    category: node
    kind: workspace
    precedence: 72
    scope: tooling
    summary: An earlier job left this node's checkout locked or damaged.
    fix: Delete the workspace, then retry.
    matches: 'fatal: Unable to create ''/ws/app/.git/index.lock'': File exists.'

  - id: git-conflict
    pattern:
      - 'CONFLICT \([\w/]+\): '
      - 'Automatic merge failed; fix conflicts'
      - 'error: (?:patch failed: |could not apply [0-9a-f]+)'
      - 'Hunk #\d+ FAILED at'
      - '^\d+ out of \d+ hunks? (?:FAILED|ignored)'
      - '^No file to patch\.'
      - '^Reversed \(or previously applied\) patch detected'
    category: code
    kind: merge-conflict
    precedence: 60
    scope: tooling
    matches: 'CONFLICT (content): Merge conflict in src/pool.c'

  - id: git-fetch-too-slow
    pattern: '^ERROR: Timeout after \d+ minutes'
    near: '> git (?:fetch|clone|submodule|lfs)|Error (?:fetching|cloning) remote repo'
    category: infra
    kind: git
    precedence: 72
    severity: transient
    scope: tooling
    summary: The git server did not deliver the repository in the time that Jenkins allows.
    fix: Retry; use a shallow clone or a reference repository, or raise the checkout's timeout.
    matches:
      - |-
        ERROR: Timeout after 10 minutes
        ERROR: Error fetching remote repo 'origin'

  # A server that refuses the login hangs up too, but says so first.
  - id: git-hung-up
    pattern: '(?i)fatal: the remote end hung up unexpectedly'
    role: consequence
    category: infra
    kind: git
    precedence: 40
    severity: transient
    scope: tooling
    summary: The git server closed the connection.
    fix: Retry; a shallow clone is less exposed.
    matches: 'fatal: the remote end hung up unexpectedly'

  - id: git-exit
    pattern:
      - 'fatal: (?:index-pack failed|fetch-pack: invalid index-pack output|Could not read from remote repository|clone of ''.*'' into submodule)'
      - 'hudson\.plugins\.git\.GitException'
      - 'ERROR: Error (?:fetching|cloning) remote repo'
    role: consequence
    category: unknown
    kind: git
    precedence: 51
    matches: 'fatal: Could not read from remote repository.'

  # git checks submodules out only once it has cloned them all.
  - id: submodules-cloned
    pattern: '^Submodule path ''.*'': checked out '
    role: recovery
    category: infra
    matches: 'Submodule path ''lib/ring'': checked out ''9c1e'''
