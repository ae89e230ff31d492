# torchrun, DeepSpeed, Ray, Dask, inference servers and workflow managers.
signatures:
  - id: rendezvous-timeout
    pattern:
      - 'RendezvousTimeoutError'
      - 'Timed out after \d+ seconds waiting for clients'
      - 'Timed out initializing process group in store based barrier'
      - 'client socket has timed out after'
      - '(?:DistStoreError|RuntimeError): (?:Socket Timeout|wait timeout after)'
      - 'DEADLINE_EXCEEDED: '
      - 'Expected \d+ threads to join the rendezvous, but not all'
    role: consequence
    category: timeout
    kind: hang
    precedence: 60
    summary: The ranks did not all meet in time.
    fix: Check that every rank started, with the same address, port and world size.
    matches: 'torch.distributed.DistStoreError: Timed out after 901 seconds waiting for clients. 1/2 clients joined.'

  - id: rendezvous-lost
    pattern:
      - 'Rendezvous(?:Connection|Closed)Error'
      - 'torch\.distributed\.Dist(?:Network|Backend|Store)Error'
      - 'c10::Dist(?:Network|Backend)Error'
      - '\[c10d\] (?:recvValue|sendBytes|waitForInput)'
      - 'Failed to (?:recv, got 0 bytes|check the "should dump" flag on TCPStore)'
    role: consequence
    category: unknown
    kind: peer-lost
    precedence: 56
    summary: A rank lost its peer.
    fix: Look in the other ranks' output for the one that stopped first.
    matches: 'torch.distributed.DistNetworkError: Connection reset by peer'

  - id: rendezvous-settings
    pattern:
      - 'environment variable (?:RANK|WORLD_SIZE|MASTER_ADDR|MASTER_PORT) expected, but not set'
      - 'You set `(?:devices|num_nodes)=\d+` in Lightning, but the number of'
      - 'No slot ''\d+'' specified on host'
      - 'must be divisible by (?:the )?(?:tensor|pipeline)[ _-]parallel'
      - 'train_batch_size is not equal to micro_batch_per_gpu'
    category: config
    kind: rendezvous
    precedence: 66
    summary: The launcher and the program disagree about the ranks.
    fix: Start the program with torchrun or srun, with the counts that it expects.
    matches: 'ValueError: Error initializing torch.distributed using env:// rendezvous: environment variable RANK expected, but not set'

  - id: port-in-use
    pattern:
      - '[Aa]ddress already in use'
      - '\bEADDRINUSE\b'
      - 'port is already allocated'
      - 'on port \S+ but another process is utilizing it'
    category: config
    kind: port-in-use
    precedence: 59
    severity: transient
    summary: The port that the program wants is taken.
    fix: Let the system pick a free port.
    experiment: Run the same commit on another node; if it fails there too, the job's own processes want the same port.
    matches: 'RuntimeError: The server socket has failed to listen on any local network address. (errno: 98 - Address already in use).'

  - id: port-in-use-in-test
    pattern:
      - '[Aa]ddress already in use'
      - '\bEADDRINUSE\b'
    near: '^(?:ERROR|FAIL): \w+ \([\w.]+\)|^(?:FAILED|ERROR) \S+\.py::|^E {3}|^\[  FAILED  \] |^\s*--- FAIL: |<<< (?:FAILURE|ERROR)!'
    category: code
    kind: port-in-use
    precedence: 60
    severity: transient
    summary: The port that a test wants is taken.
    fix: Bind to port 0 and keep the socket; a port that was free a moment ago may not be now.
    experiment: Run the test alone on an idle node; if it passes there, another test or job took the port.
    matches: 'E   OSError: [Errno 98] Address already in use'
    misses: 'OSError: [Errno 98] Address already in use'

  - id: dataloader-shared-memory
    pattern:
      - 'insufficient shared memory \(shm\)'
      - 'workers are out of shared memory'
      - 'DataLoader worker \(pid \d+\) is killed by signal: Bus error'
      - 'unable to (?:write to file|allocate shared memory\(shm\) for file) </torch_'
    category: memory
    kind: shared-memory
    precedence: 80
    summary: The data loader ran out of room in /dev/shm.
    fix: Give the container more shared memory (`--shm-size` or `--ipc=host`), or use fewer workers.
    matches: 'ERROR: Unexpected bus error encountered in worker. This might be caused by insufficient shared memory (shm).'

  - id: worker-out-of-memory
    pattern:
      - 'killed due to (?:the node running low on memory|memory pressure)'
      - 'ray\.exceptions\.OutOfMemoryError'
      - 'exceeded \d+% memory budget'
      - 'Container killed by YARN for exceeding (?:physical )?memory limits'
      - 'ray\.exceptions\.ObjectStoreFull'
      - 'earlyoom.*sending SIG\w+ to process'
    category: memory
    kind: host-memory
    precedence: 78
    summary: A worker was killed for using too much memory.
    fix: Ask for more memory, or run fewer tasks at once.
    matches: 'ray.exceptions.OutOfMemoryError: Task was killed due to the node running low on memory.'

  - id: engine-stalled
    pattern:
      - 'Engine iteration timed out'
      - 'Watchdog timeout \(self\.watchdog_timeout'
      - 'RPC call to \w+ timed out'
      - 'Hang detected (?:on rank \d+ )?(?:after|in)'
      - 'is stalled for longer than \d+ seconds\. Will shutdown'
    category: timeout
    kind: hang
    precedence: 62
    summary: The inference engine stopped making progress.
    fix: Take the workers' stacks with py-spy to see what they wait for.
    matches: 'ERROR 05-02 10:11:12 async_llm_engine.py:663] Engine iteration timed out. This should never happen!'

  - id: worker-crashed
    pattern:
      - 'failed \(exitcode: -(?:6|8|11)\) local_rank'
      - 'Signal \d+ \(SIG(?:SEGV|ABRT|FPE)\) received by PID'
      - 'terminated with signal SIG(?:SEGV|ABRT|FPE)'
      - 'worker ''?gw\d+''? crashed while running'
    role: consequence
    category: code
    kind: crash
    precedence: 54
    fix: Rerun with PYTHONFAULTHANDLER=1 to see where it crashed.
    matches: 'failed (exitcode: -11) local_rank: 2 (pid: 911) of binary: /usr/bin/python3'

  - id: worker-died
    pattern:
      - 'DataLoader worker \(pid\(s\) [\d, ]+\) exited unexpectedly'
      - '\b(?:Async)?EngineDeadError\b'
      - 'Engine (?:core initialization failed|process failed to start|background task failed)'
      - '\b(?:RayActorError|ActorDiedError|WorkerCrashedError|BrokenProcessPool|TerminatedWorkerError|KilledWorker)\b'
      - 'SignalException: Process \d+ got signal'
      - 'Process(?:Exited|Raised)Exception'
      - '(?:[Ss]erver|[Ww]orker)(?: proc(?:ess)?)?(?: \S+)? (?:exited|died|terminated) unexpectedly'
    role: consequence
    category: unknown
    kind: worker-died
    precedence: 53
    matches: 'RuntimeError: Engine core initialization failed. See root cause above.'

  - id: launcher-exit
    pattern:
      - 'ChildFailedError'
      - 'failed \(exitcode: \d+\) local_rank'
      - 'Sending process \d+ closing signal'
      - '^\S+\.py FAILED$'
      - 'exits with return code = -?\d+'
      - '\] Killing subprocess \d+'
      - 'Error executing process > '''
      - 'Exiting because a job execution failed'
    role: exit
    precedence: 52
    matches: 'torch.distributed.elastic.multiprocessing.errors.ChildFailedError:'

  - id: workflow-task-failed
    pattern:
      - 'one of the commands exited with non-zero exit code'
      - '^Error in rule \w+:'
      - 'Process `.*` terminated with an error exit status'
    role: consequence
    category: code
    kind: task
    precedence: 29
    summary: A task of the workflow failed.
    matches: '    (one of the commands exited with non-zero exit code; note that snakemake uses bash strict mode!)'

  - id: launcher-noise
    pattern:
      - 'To enable traceback see: '
      - 'error_file: <N/A>'
      - '<NO_OTHER_FAILURES>'
      - '^Root Cause \(first observed failure\)'
      - 'resource_tracker: There appear to be \d+ leaked'
    role: harmless
    precedence: 50
    matches: '  error_file: <N/A>'
