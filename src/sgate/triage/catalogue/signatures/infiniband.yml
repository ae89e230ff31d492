# InfiniBand, RoCE, EFA and Slingshot, under whichever library reports them.
signatures:
  - id: ib-port-down
    pattern:
      - 'Got (?:non-fatal )?async event ?(?:on \S+)?: (?:port error|local catastrophic error|device fatal)'
      - 'IB Async event on \S+: (?:port error|.*catastrophic error)'
      - '\bIBV_EVENT_(?:PORT_ERR|DEVICE_FATAL)\b'
      - 'Port number \d+ state is (?:Down|Init)'
      - 'no active ports detected'
      - 'NETDEV WATCHDOG: \S+.*transmit queue \d+ timed out'
      - '(?i)\bno active (?:IB |InfiniBand )?ports? found'
      - 'ibv_query_port.*\bPORT_DOWN'
      - 'mlx5_core \S+ .*(?:Port module event\[error\]|poll_health.*Fatal|wait_func.*timeout\. Will cause a leak)'
      - 'hca_self_test.*FAIL'
      - 'mlx5_core \S+ ib\w+: Link down'
      - 'mlx5_core \S+ .*(?:Cable unplugged|health compromised|firmware internal error|Fatal error \d+ detected|PCI slot is unavailable)'
      - '(?i)\b(?:mlx\d_\d+|ib\d+|hfi1_\d)\b.{0,30}\b(?:is (?:down|not active)|link (?:is )?down|not in active state)'
      - 'PSM[23]? ?can''t open hfi unit'
      - 'assign_context command failed: Network is down'
    category: node
    kind: ib-link
    precedence: 84
    scope: tooling
    summary: The node's network adapter or its link went down.
    fix: Retry on another node; the admin must check the port and its cable.
    matches:
      - 'NCCL WARN NET/IB : mlx5_2:1 Got async event : port error'
      - 'mlx5_core 0000:5e:00.0 ib0: Link down'
    misses: 'mlx5_core 0000:5e:00.1 eth3: Link down'

  - id: ib-adapter-fatal
    pattern:
      - '[Aa]sync (?:fatal )?event.*(?:device fatal|local catastrophic error|IBV_EVENT_DEVICE_FATAL)'
    category: node
    kind: ib-adapter
    precedence: 84
    summary: The network adapter reported a fatal error.
    fix: Retry on another node; the admin should check the adapter and its firmware.
    matches: 'UCX  ERROR IB Async event on mlx5_1: device fatal error on port 0'
    misses: 'NCCL WARN NET/IB : Got async event : local work queue catastrophic error'

  - id: ib-adapter-failed
    pattern:
      - 'mlx5dv_devx_\w+\(.*\) failed.*(?:Remote I/O error|Input/output error)'
      - 'ibv_(?:open_device|alloc_pd|create_qp|create_cq|query_device|query_port)\b.*failed.*(?:Input/output error|Protocol error)'
    role: consequence
    category: node
    kind: ib-adapter
    precedence: 62
    scope: tooling
    summary: The network adapter's firmware refused a command.
    fix: Retry on another node; the admin should check the adapter and its firmware.
    matches: 'UCX  ERROR mlx5dv_devx_obj_create(QP) failed on mlx5_0, syndrome 0x2c4154: Remote I/O error'

  - id: gpu-memory-not-registered
    pattern: 'ibv_reg_dmabuf_mr\b.*failed.*(?:Unknown error 524|Operation not supported|Protocol not supported)'
    unless: '\b(?:DEBUG|DIAG|TRACE|INFO)\b'
    category: config
    kind: fabric-setup
    precedence: 72
    summary: This node's driver does not let the network adapter reach GPU memory through dma-buf.
    fix: Turn dma-buf off (UCX_CUDA_COPY_DMABUF=no, NCCL_DMABUF_ENABLE=0), or use nodes that support it.
    experiment: Run the same commit on another node; if it passes there, this node's driver or kernel differs.
    matches: 'UCX  ERROR ibv_reg_dmabuf_mr(address=0x7f20, length=4096, access=0xf) failed: Unknown error 524'

  # Unused ports are down on healthy nodes too, so a listing decides only when nothing else does.
  - id: ib-port-listed-down
    pattern:
      - '^\s*State: (?:Down|Initializing)$'
      - '^\s*state:\s+(?:PORT_DOWN|PORT_INIT|1: DOWN)'
      - '^\s*Physical state: (?:Polling|Disabled)'
    role: consequence
    category: node
    kind: ib-link
    precedence: 34
    scope: tooling
    summary: An InfiniBand port of this node is not active.
    fix: Retry on another node; the admin must check the port and its cable.
    matches: '    State: Down'

  # The sender gets the same error when its peer has died, so any other cause comes first.
  - id: ib-retries-exceeded
    pattern:
      - 'Got completion (?:from peer \S+ )?with (?:error |status=)(?:12\b|IBV_WC_RETRY_EXC_ERR)'
      - '[Tt]ransport retry count(?:er)? exceeded'
      - 'RETRY EXCEEDED ERROR status number 12'
      - 'InfiniBand retry count between two MPI processes has been'
      - 'Unresponsive receiver'
      - 'NET/OFI Request .*Error: .*UNDELIVERABLE'
      - 'OFI poll failed .*UNDELIVERABLE'
      - 'RETRY_EXC_ERR'
    role: consequence
    category: infra
    kind: fabric
    precedence: 64
    severity: transient
    scope: tooling
    summary: 'Packets to another node went unanswered: the fabric failed, or the peer is gone.'
    fix: Check that the peer's process was alive; if it was, retry and report both nodes.
    matches:
      - 'NCCL WARN NET/IB: Got completion from peer 192.0.2.8<4410> with status=12 opcode=0 len=0 vendor err 129 (Send)'
      - 'UCX  ERROR Transport retry count exceeded on mlx5_0:1/IB (synd 0x15 vend 0x81 hw_synd 0/0)'

  - id: ib-completion-error
    pattern:
      - 'Got completion (?:from peer \S+ )?with (?:error|status)'
      - 'NET/OFI Request \S+ completed with error'
      - 'Work Request Flushed Error'
      - 'mlx5: \S+ got completion with error'
      - 'OFI poll failed'
    role: consequence
    category: unknown
    kind: fabric
    precedence: 57
    matches: 'NCCL WARN NET/IB: Got completion from peer 192.0.2.8<4410> with status=5 opcode=0 len=0 vendor err 249'

  # A peer whose process has died refuses or resets the connection; these mean that its host was not reached.
  - id: peer-unreachable
    pattern:
      - '(?:NCCL WARN|socketStartConnect|socketPollConnect|UCX +ERROR|btl_tcp|gloo/transport|\[c10d\]).*(?:No route to host|Network is unreachable)'
      - 'pmixp_dconn\S+ Cannot establish (?:the|direct) connection'
      - 'Open MPI failed to TCP connect to a peer MPI process'
      - 'ibv_(?:create_ah|modify_qp)\b.*(?:Connection timed out|Network is unreachable|No route to host)'
      - 'A process or daemon was unable to complete a TCP connection'
    role: consequence
    category: infra
    kind: network
    precedence: 63
    severity: transient
    scope: tooling
    summary: One node of the job could not reach another.
    fix: Retry; if it recurs, check which network interface the library picked.
    matches: 'socket.cc:567 NCCL WARN socketStartConnect: Connect to 192.0.2.8<4410> failed : No route to host'
    misses: 'socket.cc:567 NCCL WARN socketStartConnect: Connect to 192.0.2.8<4410> failed : Connection refused'

  - id: ib-bad-access
    pattern:
      - '(?:Local protection|Local length|Remote access|Remote operation|Remote invalid request)(?: error)? on mlx5_'
      - '[Aa]sync event.*: (?:local access violation|invalid request local) work queue'
    category: code
    kind: rdma-access
    precedence: 56
    fix: Check that the buffer is registered, large enough and still alive when the transfer runs.
    matches: 'ib_mlx5_log.c:179  Remote access on mlx5_0:1/IB (synd 0x13 vend 0x88 hw_synd 0/0)'

  - id: ib-locked-memory
    pattern:
      - 'ibv_(?:reg_mr|create_cq|create_qp)\w*.* failed.*Cannot allocate memory'
      - 'Please set max locked memory \(ulimit -l\)'
      - 'RLIMIT_MEMLOCK is \d+ bytes'
      - 'Couldn''t allocate MR'
    category: config
    kind: memlock
    precedence: 77
    summary: The limit on locked memory is too low for RDMA.
    fix: Set `ulimit -l unlimited`, and give containers `--ulimit memlock=-1`.
    experiment: Run the same commit on another node; if it passes there, this node is set up differently.
    matches: 'NCCL WARN Call to ibv_reg_mr failed with error Cannot allocate memory'

  - id: fabric-provider-missing
    pattern:
      - 'fi_getinfo(?:\(\))?(?: failed|:) .*(?:-61|No data available)'
      - 'OFI (?:addrinfo|fi_getinfo)\(\) failed'
      - 'No IB devices found'
      - 'Failed to get IB devices list'
      - 'IB device \S+ not found'
      - 'can''t open UMAD port'
      - 'network devices? ''.*'' (?:is|are) not available'
      - 'No GID (?:found|index)|ibv_modify_qp failed with (?:error )?(?:\d+ )?(?:Invalid argument|No such device|No data available)'
    unless: 'UCX +WARN'
    category: config
    kind: fabric-setup
    precedence: 48
    summary: The library finds no device for the network that it was told to use.
    fix: Check FI_PROVIDER and the device names, and pass /dev/infiniband into the container.
    experiment: Run the same commit on another node; if it passes there, this node is set up differently.
    matches: 'MPIDI_OFI_mpi_init_hook(1286): OFI addrinfo() failed (ofi_init.c:1286:No data available)'

  - id: fabric-queues-full
    pattern: 'cxi.*(?:failure to append LE|LE resources not recovered|Cassini Event Queue overflow)'
    category: config
    kind: fabric-setup
    precedence: 62
    summary: More messages arrived at once than the Slingshot adapter is set to hold.
    fix: Set FI_CXI_RX_MATCH_MODE=hybrid, or raise FI_CXI_DEFAULT_CQ_SIZE.
    matches: 'libfabric:911:cxi:core:cxip_ux_onload_cb():2444<warn> RXC (0xe910:7:0): Flow control triggered due to failure to append LE.'
