# pyxis, enroot, Apptainer, Docker and Podman.
signatures:
  - id: container-mount
    pattern:
      - 'mount source \S+ doesn''t exist'
      - '--container-mounts: (?:source path does not exist|invalid format)'
      - 'enroot-mount: failed to mount: .*No such file or directory'
      - 'bind source path does not exist'
      - 'destination \S+ doesn''t exist in container'
      - 'Error: statfs \S+ no such file or directory'
      - 'invalid (?:mount config for type|volume specification)'
    unless: 'WARNING: [Ss]kipping'
    category: config
    kind: mount
    precedence: 77
    scope: tooling
    summary: A folder to mount into the container does not exist.
    matches: 'slurmstepd: error: pyxis: --container-mounts: source path does not exist: /data/sets'

  - id: container-command
    pattern:
      - 'executable file not found in \$?PATH'
      - 'exec (?:user process caused:? "?|\S+: )(?:exec format error|no such file or directory)'
      - '(?:failed to read dockerfile|[Dd]ockerfile parse error|COPY failed: )'
      - 'failed to (?:compute cache key|calculate checksum).*not found'
      - 'The container name "\S+" is already in use'
      - 'a container with name "\S+" does not exist'
      - 'the input device is not a TTY'
      - 'permission denied while trying to connect to the [Dd]ocker (?:daemon|API)'
      - 'enroot-switchroot: failed to execute'
      - 'pyxis: +mkdir: cannot create directory .*Permission denied'
      - 'FATAL: +(?:stat \S+ no such file or directory|permission denied)'
      - 'apptainer or singularity command has to be available'
      - '^FATAL: +(?:image format not recognized|kernel too old)'
      - '\[ERROR\] File already exists: /'
    category: config
    kind: container-command
    precedence: 73
    scope: tooling
    matches: 'exec /entrypoint.sh: exec format error'

  - id: container-runtime-incomplete
    pattern:
      - 'srun: unrecognized option .--(?:no-)?container-(?:name|image|mount|writable|remap|entrypoint)'
      - 'enroot-(?:aufs2ovlfs|mksquashovlfs): failed to set capabilities'
      - '\[ERROR\] Command not found: (?:nvidia-container-cli|mksquashfs|unsquashfs|parallel|jq|zstd)\b'
    category: config
    kind: container-setup
    precedence: 79
    scope: tooling
    summary: Pyxis, or a part of enroot, is not installed on this cluster.
    fix: Ask the admin for the part that the line names (imports need enroot+caps), or choose another container runtime.
    matches: 'enroot-aufs2ovlfs: failed to set capabilities: Operation not permitted'

  - id: container-engine-down
    pattern:
      - 'Cannot connect to the Docker daemon at unix:'
      - 'error creating overlay mount to'
      - '(?:Failed to create|failed to create|cannot clone:|create new) user namespace'
      - 'enroot-\w+: failed to (?:unshare|create user namespace)'
      - 'failed to find (?:available )?loop device|no loop devices available'
      - 'could not find an available, non-overlapping IPv4 address pool'
      - 'failed to register layer: .*layer does not exist'
      - 'failed to start (?:containerd|shim).*(?:timeout|deadline exceeded)'
      - 'Error response from daemon: .*(?:device or resource busy|layer does not exist)'
      - 'while adding custom device "/dev/(?:kfd|dri|nvidia|infiniband|neuron|gdrdrv)'
      - 'pyxis: (?:seccomp filter failed|couldn''t mkdir /run/)'
      - 'failed to mount squashfs filesystem'
    category: node
    kind: container-runtime
    precedence: 76
    scope: tooling
    summary: The container runtime on this node does not work.
    fix: Retry on another node; the admin must restart or clean the runtime.
    experiment: Start any container on another node; if that fails too, this cluster does not offer the runtime.
    matches: 'Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?'

  - id: container-build-needs-root
    pattern:
      - 'must be the root user(?: to build|, however you can)'
      - 'no mapping entry found in /etc/subuid'
    category: config
    kind: container
    precedence: 70
    scope: tooling
    summary: This user may not build an image here.
    fix: Build it elsewhere, or ask the admin to allow `--fakeroot`.
    matches: 'FATAL:   You must be the root user to build from a definition file'

  - id: container-did-not-start
    pattern:
      - 'pyxis: (?:failed to import docker image|failed to create container filesystem|container start failed|couldn''t start container|child \d+ failed)'
      - 'OCI runtime (?:create|exec) failed'
      - 'FATAL: +(?:container creation failed|While making image|While performing build)'
      - 'Failed to pull (?:singularity |apptainer )?image'
      - '\b(?:ErrImagePull|ImagePullBackOff)\b'
    role: consequence
    category: unknown
    kind: container
    precedence: 44
    scope: tooling
    summary: The container did not start.
    matches: 'slurmstepd: error: pyxis: failed to import docker image'

  # What the runtime refuses in other words is mostly an option or a path.
  - id: container-refused
    pattern:
      - 'Error response from daemon: \S'
      - '^\s*FATAL: {3}\S'
    unless: '(?i)time[d ]*out|deadline|connect|\bEOF\b|No such container|kill container|OCI runtime|While (?:making|performing)|creation failed'
    role: consequence
    category: config
    kind: container
    precedence: 34
    scope: tooling
    fix: Correct the container's options as the message says; if they work on other nodes, tell the admin.
    matches: 'docker: Error response from daemon: network ci-net not found.'

  - id: container-exit
    pattern:
      - 'spank: required plugin \S+ task_init\(\) failed'
      - 'Failed to invoke spank plugin stack'
      - 'pyxis: printing (?:enroot log file|contents of log file)'
      - 'returned a non-zero code: \d+'
      - 'did not complete successfully: exit code: \d+'
      - 'executor failed running \['
      - 'Error: failed to start containers'
      - 'Error: building at STEP'
    role: exit
    precedence: 28
    matches: 'The command ''/bin/sh -c make'' returned a non-zero code: 2'

  - id: container-noise
    pattern:
      - 'Failed to kill container'
      - 'No such container'
      - '[Cc]annot kill container'
      - 'removal of container \S+ is already in progress'
      - 'Unable to find image ''\S+'' locally'
      - 'WARNING: (?:[Ss]kipping mount|underlay of|Could not find any nv)'
      - 'debconf: (?:unable to initialize frontend|delaying package configuration)'
    unless: 'Job failed'
    role: harmless
    precedence: 60
    matches: 'Error response from daemon: No such container: build-12'
