# NCCL, RCCL and Gloo. Most of their errors only tell that another rank has died.
signatures:
  - id: nccl-shared-memory
    pattern:
      - 'failed to extend /dev/shm/[nr]ccl'
      - 'Error while creating shared memory segment'
      - 'NCCL WARN .*posix_fallocate failed'
    category: memory
    kind: shared-memory
    precedence: 80
    summary: NCCL ran out of room in /dev/shm.
    fix: Give the container more shared memory (`--shm-size` or `--ipc=host`).
    matches: 'NCCL WARN Error while creating shared memory segment /dev/shm/nccl-a1B2c3 (size 9637888)'

  - id: nccl-duplicate-gpu
    pattern: 'Duplicate GPU detected ?: rank'
    category: config
    kind: gpu-binding
    precedence: 72
    summary: Two ranks were given the same GPU.
    fix: Start no more ranks on a node than it has GPUs, and pick each rank's GPU by its local rank.
    matches: 'Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 17000'

  - id: nccl-no-interface
    pattern:
      - 'Bootstrap ?: no socket interface found'
      - 'NCCL WARN (?:NET/Socket : no interface found|Error: network \S+ not found|Failed to initialize any NET plugin)'
      - 'Unable to find (?:interface|address) for: '
    category: config
    kind: network-interface
    precedence: 72
    summary: The network interface or plugin that the job names does not exist here.
    fix: Set NCCL_SOCKET_IFNAME, GLOO_SOCKET_IFNAME and NCCL_NET to what these nodes have.
    experiment: Run the same commit on another node; if it passes there, this node is set up differently.
    matches: 'bootstrap.cc:45 NCCL WARN Bootstrap : no socket interface found'

  - id: nccl-mismatch
    pattern:
      - 'Detected mismatch between collectives on ranks'
      - 'NCCL WARN .*(?:[Mm]essage truncated|collective mismatch)'
      - 'op\.preamble\.length <= op\.nbytes'
    category: code
    kind: collective-mismatch
    precedence: 58
    summary: The ranks did not call the same collective with the same sizes.
    matches: 'RuntimeError: Detected mismatch between collectives on ranks. Rank 1 is running collective: BROADCAST'

  - id: nccl-watchdog
    pattern:
      - 'Watchdog caught collective operation timeout'
      - 'ProcessGroupNCCL''s watchdog got stuck'
      - 'Timed out waiting \d+ms for (?:recv|send) operation to complete'
      - 'failed to pass monitoredBarrier in'
      - 'CCOM WARN Timeout waiting for'
      - 'No available shared memory broadcast block found in \d+ seconds'
      - 'Application timeout caused pair closure'
    role: consequence
    category: timeout
    kind: hang
    precedence: 62
    summary: 'A collective timed out: some rank never joined it.'
    fix: Find the rank that is missing from these messages, and see what it did last.
    matches: '[Rank 2] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=88, OpType=ALLGATHER) ran for 600012 milliseconds'

  - id: nccl-peer-gone
    pattern:
      - 'remote process exited or there was a network error'
      - '\bnccl(?:Remote|System|Internal|UnhandledCuda)Error\b'
      - '\bNCCL error(?: in)?:'
      - 'Connection closed by (?:remote )?peer'
      - 'NCCL communicator was aborted'
      - 'NCCL WARN .*(?:Connection refused|Connection reset by peer|Broken pipe|Software caused connection abort)'
      - 'socket(?:Progress|StartConnect|PollConnect)\w*: '
      - 'gloo/transport/tcp/\w+\.cc:\d+\]'
      - 'Test NCCL failure'
    unless: 'connectFullMesh|tcp/device\.cc'
    role: consequence
    category: unknown
    kind: peer-lost
    precedence: 56
    summary: A rank lost its peer.
    fix: Look in the other ranks' output for the one that stopped first.
    matches:
      - 'ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.'
      - 'RuntimeError: [../third_party/gloo/gloo/transport/tcp/pair.cc:534] Connection closed by peer [192.0.2.8]:4410'

  - id: gloo-cannot-connect
    pattern:
      - 'Gloo connectFullMesh failed'
      - 'gloo/transport/tcp/device\.cc:\d+\]'
    role: consequence
    category: config
    kind: network-interface
    precedence: 57
    summary: The ranks could not connect to each other through Gloo.
    fix: Set GLOO_SOCKET_IFNAME to an interface that all nodes share, and check that every rank started.
    matches: 'RuntimeError: Gloo connectFullMesh failed with [../gloo/transport/tcp/pair.cc:144] no error'

  - id: nccl-teardown
    pattern:
      - 'Some NCCL operations have failed or timed out'
      - 'we are taking the entire process down'
      - 'Exception \(either an error or timeout\) detected by watchdog'
      - 'Timeout at NCCL work: '
      - 'watchdog thread terminated with exception'
      - '(?:Received|Observed) (?:a |flight recorder )dump signal'
    role: consequence
    precedence: 53
    matches: '[Rank 2] To avoid data inconsistency, we are taking the entire process down.'

  - id: nccl-noise
    pattern:
      - ' NCCL INFO '
      - 'destroy_process_group\(\) was not called before program exit'
      - 'process group has NOT been destroyed before we destruct'
      - 'socket cannot be initialized on \[::\]'
    role: harmless
    precedence: 79
    matches: 'n03:911:911 [0] NCCL INFO NET/Plugin : dlerror=libnccl-net.so: cannot open shared object file: No such file or directory'
