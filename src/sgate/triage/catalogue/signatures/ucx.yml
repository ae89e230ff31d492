# UCX and UCC.
signatures:
  - id: ucx-no-transport
    pattern:
      - 'no (?:active messages|auxiliary|remote registered memory access) transport to'
      - 'UCX +ERROR +no usable transports/devices'
    category: config
    kind: ucx-transport
    precedence: 52
    summary: UCX has no transport that reaches the peer.
    fix: Check UCX_TLS and UCX_NET_DEVICES against `ucx_info -d`.
    experiment: Run the same commit on another node; if it passes there, this node is set up differently.
    matches: 'select.c:630  UCX  ERROR   no active messages transport to <no debug data>: self/memory - Destination is unreachable'

  - id: ucx-shared-memory
    pattern:
      - 'UCX +ERROR .*shmget\(.*failed'
      - 'UCX +ERROR +Not enough memory to write total of'
    category: memory
    kind: shared-memory
    precedence: 78
    summary: UCX ran out of shared memory.
    fix: Give the container more shared memory (`--shm-size` or `--ipc=host`).
    matches: 'mm_posix.c:208  UCX  ERROR Not enough memory to write total of 4292720 bytes. Please check that /dev/shm has more available memory.'

  - id: ucx-assertion
    pattern:
      - '(?<![\w.])(?P<file>[\w.]+):(?P<line>\d+) +Assertion `.*'' failed'
      - '(?<![\w.])(?P<file>[\w.]+\.(?:c|cc|h|inl)):(?P<line>\d+) +(?:Fatal|Bug): '
    category: code
    kind: assertion
    precedence: 56
    matches: '[n03:911:0:911]  rc_ep.c:212  Assertion `ep->pending == 0'' failed'

  - id: ucx-test-watchdog
    pattern: 'Connection timed out - (?:abort|giv)'
    category: timeout
    kind: hang
    precedence: 57
    summary: A test hung until the suite's watchdog aborted it.
    matches: 'Connection timed out - abort testing'

  - id: ucx-error
    pattern:
      - 'pml_ucx\.c:\d+ +Error: '
      - '\bUC[XC] {1,2}ERROR\b'
    role: consequence
    category: unknown
    kind: transport
    precedence: 42
    matches: 'sock.c:325  UCX  ERROR recv(fd=31) failed: Connection reset by peer'
