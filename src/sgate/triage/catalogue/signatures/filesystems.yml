# Local disks, /dev/shm, quotas, NFS, Lustre, GPFS and their like.
signatures:
  - id: shared-memory-full
    pattern:
      - '/dev/shm.*No space left on device'
      - 'No space left on device.*(?:/dev/shm|''/psm_)'
      - '(?i)shared.memory.*No space left on device'
      - 'not enough space for /dev/shm/'
    category: memory
    kind: shared-memory
    precedence: 82
    summary: The shared memory in /dev/shm is full.
    fix: Give the container more shared memory (`--shm-size` or `--ipc=host`), or use less.
    matches: 'OSError: [Errno 28] No space left on device: ''/dev/shm/batch-12'''

  - id: shared-disk-full
    pattern:
      - '(?:^|[\s''"‘])/(?:lustre|lus|gpfs|nfs|beegfs|cephfs|fsx)\w*/.*[Nn]o space left on device'
      - 'No space left on device: ''/(?:lustre|lus|gpfs|nfs|beegfs|cephfs|fsx)\w*/'
    category: infra
    kind: disk-full
    precedence: 81
    scope: tooling
    summary: A shared file system is full.
    fix: Free space on it, then retry.
    matches: 'cp: error writing ''/lustre/ci/out.tar'': No space left on device'

  - id: disk-full
    pattern:
      - '[Nn]o space left on device'
      - 'You don''t have enough free space in /'
      - 'You are running out of disk space'
      - 'There is not enough space on the disk'
      - 'needs \d+ ?[KMG]B (?:more space )?on the \S+ filesystem'
      - 'The node was low on resource: ephemeral-storage'
      - 'Disk space is too low'
      - '(?i)\b(?:not enough|insufficient|ran out of) (?:free )?disk space'
      - '(?:code|Error:) ENOSPC\b'
      - 'database or disk is full'
      - 'No usable temporary directory found in'
    unless: '/dev/(?:shm|full)|inotify|file watchers|space left on device, watch |shm_?(?:get|open)|semget|sem_open|(?i:shared.memory)'
    category: node
    kind: disk-full
    precedence: 78
    scope: tooling
    summary: A disk of this node is full.
    fix: Retry on another node, and free space on this one.
    experiment: Run `df` on that path as the job's first command; if there is room then, the job fills the disk itself.
    matches: 'tar: out/lib.a: Cannot write: No space left on device'
    misses: 'UCX  ERROR inotify_add_watch(/tmp) failed: No space left on device'

  # A test that only simulates a full disk names no file, and has no native frame.
  - id: disk-full-in-test
    pattern:
      - '\[Errno 28\] No space left on device: ''/'
      - '(?:Exception|Error): .*/\S+(?: \(|: )No space left on device'
      - 'ENOSPC: no space left on device, \w+ ''/'
      - 'IOException: No space left on device'
    near: '/\S+(?: \(|: )No space left|space left on device(?::|, \w+) ''/|\bat (?:java\.base/)?(?:java\.io|sun\.nio)\.\S+\(Native Method\)'
    unless: '/dev/(?:shm|full)|''/psm_|space left on device, watch |(?i:shared.memory)|/(?:lustre|lus|gpfs|nfs|beegfs|cephfs|fsx)\w*/'
    category: node
    kind: disk-full
    precedence: 77
    summary: A disk of this node is full.
    fix: Retry on another node, and free space on this one.
    experiment: Run `df` on that path as the job's first command; if there is room then, the job fills the disk itself.
    matches: 'java.io.FileNotFoundException: /tmp/junit12/out.bin (No space left on device)'
    misses: 'OSError: [Errno 28] No space left on device'

  - id: quota-exceeded
    pattern: '(?i)disk quota exceeded'
    category: config
    kind: quota
    precedence: 78
    summary: The user's or project's disk quota is used up.
    fix: Delete files, write to scratch space, or ask for a larger quota.
    matches: 'OSError: [Errno 122] Disk quota exceeded: ''/home/ci/.cache/pip'''

  - id: shared-filesystem-lost
    pattern:
      - 'Stale (?:NFS )?file handle'
      - '[Cc]annot send after transport endpoint shutdown'
      - 'nfs: server \S+ not responding'
      - '(?:cannot (?:access|stat|open|create)|\bcd:|failed to access) .*Transport endpoint is not connected'
      - 'Transport endpoint is not connected: ''/'
      - '\[Errno 121\] Remote I/O error'
      - 'Communication error on send'
      - '(?:cvmfs|CernVM-FS).*(?:Transport endpoint is not connected|Failed to initialize root file catalog)'
      - '\[Errno 112\] Host is down: ''/'
      - '(?:/\S+|ESTALE): stale (?:NFS )?file handle'
    category: infra
    kind: filesystem
    precedence: 80
    severity: transient
    summary: A shared file system stopped answering.
    fix: Retry after a pause; if it lasts, tell the storage admin.
    matches:
      - 'OSError: [Errno 116] Stale file handle: ''/data/shards/0012.tar'''
      - 'ls: cannot access ''/mnt/data'': Transport endpoint is not connected'
    misses: 'shutdown(fd=12) failed: Transport endpoint is not connected'

  - id: parallel-filesystem-error
    pattern:
      - 'This client was evicted by'
      - 'LustreError: .*operation \w+ to node \S+ failed: rc = -(?:5|19|107|108|110)\b'
      - 'Lustre: .*Connection to \S+ \(at \S+\) was lost'
      - 'mmfs: .*(?:unmounted by the system|expelled|MMFS_SYSTEM_UNMOUNT)'
      - 'mount\.(?:nfs4?|lustre): .*(?:timed out|failed|No route to host)'
      - 'ceph: mds\d+ (?:hung|rejected session)'
    category: infra
    kind: filesystem
    precedence: 84
    severity: transient
    scope: tooling
    summary: The node lost its connection to a shared file system.
    fix: Retry after a pause; if it lasts, tell the storage admin.
    matches: 'LustreError: 167-0: work-OST0004-osc-ffff9a: This client was evicted by work-OST0004; in progress operations using this service will fail.'

  - id: filesystem-back
    pattern:
      - 'nfs: server \S+ OK'
      - 'Lustre: .*Connection restored to'
    role: recovery
    matches: 'nfs: server files.example.org OK'

  - id: file-io-error
    pattern:
      - '\[Errno 5\] Input/output error'
      - '(?:[Cc]annot (?:access|stat|open|read|write|create)|error (?:reading|writing)|(?:read|write) error|failed to (?:close|open))\b.*Input/output error'
      - '(?:read|write|fsync|close)\(\)?.{0,20}failed with Input/output error'
      - 'errno = 5, error message = ''Input/output error'''
      - '\[Errno 37\] No locks available'
      - '(?:^forrtl|/[\w.+-]+): Input/output error$'
      - 'java\.(?:io\.IO|nio\.file\.FileSystem)Exception: .*Input/output error'
      - 'Input/output error \(os error 5\)'
      - '\b(?:read|write|open|stat|mkdir|sync) /\S+: input/output error'
      - '\bEIO: i/o error, (?:read|write|open)'
    unless: '\bUC[XC]\b|/dev/(?:tty|pts)|terminal'
    category: infra
    kind: filesystem
    precedence: 72
    severity: transient
    scope: tooling
    summary: Reading or writing a file failed in the storage below it.
    fix: Retry; if it recurs, give the path to the storage admin.
    experiment: Read or write that path from another node; if that works, only this node's mount or disk is at fault.
    matches: 'cp: error reading ''/data/mesh.h5'': Input/output error'
    misses: 'UCX  ERROR uct_iface_open(tcp/eth0) failed: Input/output error'

  - id: file-write-failed
    pattern:
      - 'PytorchStreamWriter failed writing file'
      - '\[enforce fail at inline_container\.cc:\d+\] \. unexpected pos'
    role: consequence
    category: infra
    kind: filesystem
    precedence: 54
    severity: transient
    scope: tooling
    summary: A checkpoint could not be written; the disk or quota is usually full.
    fix: Check free space and quota where it is saved, then retry.
    matches: 'RuntimeError: [enforce fail at inline_container.cc:857] . PytorchStreamWriter failed writing file data/3: file write failed'

  - id: read-only-filesystem
    pattern: '[Rr]ead-only file system'
    category: config
    kind: read-only
    precedence: 56
    summary: The job writes to a file system that is read-only.
    fix: Write to the workspace or a writable mount; if the path should be writable, tell the admin.
    experiment: Run the same commit on another node; if it passes there, this node is set up differently.
    matches: 'mkdir: cannot create directory ''/opt/cache'': Read-only file system'

  - id: locks-unsupported
    pattern: '(?i)\b(?:unable to lock (?:the )?file|acquire (?:file )?lock|flock\b).*(?:Function not implemented|Operation not supported|Unknown error 524|errno = (?:38|524))'
    category: config
    kind: file-locking
    precedence: 62
    summary: The file system does not support file locks.
    fix: Write elsewhere, or turn locking off (HDF5_USE_FILE_LOCKING=FALSE).
    matches: 'OSError: Unable to create file (unable to lock file, errno = 38, error message = ''Function not implemented'')'

  - id: node-disk-read-only
    pattern: '/var/(?:lib/(?:docker|containerd|jenkins)|spool/slurm).*[Rr]ead-only file system'
    category: node
    kind: disk
    precedence: 76
    scope: tooling
    summary: A system disk of this node has become read-only, as after disk errors.
    fix: Retry on another node; the admin must check the disk.
    matches: 'Error response from daemon: mkdir /var/lib/docker/overlay2/4f1c: read-only file system'

  - id: clock-skew
    pattern:
      - 'could indicate a clock skew problem'
      - 'E: Release file for \S+ is not valid yet'
      - '\bRequestTimeTooSkewed\b'
    role: consequence
    category: infra
    kind: clock
    precedence: 58
    severity: transient
    scope: tooling
    summary: The clocks of two hosts disagree.
    fix: Retry; have the admin check time synchronisation.
    matches: 'E: Release file for http://apt.example.org/dists/stable/InRelease is not valid yet (invalid for another 2h).'
