# What the NVIDIA kernel driver logs. The meanings follow NVIDIA's Xid catalogue.
signatures:
  - id: xid-memory
    pattern: 'NVRM: Xid \([^)]*\): (?P<xid>48|64|94|95|140|171|172)\b'
    category: node
    kind: ecc
    precedence: 95
    summary: The GPU's memory had an error that could not be corrected (Xid {xid}).
    fix: Retry on another node; the admin must reset the GPU, and replace it if this recurs.
    matches: 'NVRM: Xid (PCI:0000:17:00): 95, pid=4102, name=python, Uncontained: FBHUB. RST: Yes, D-RST: No'
    misses: 'NVRM: Xid (PCI:0000:17:00): 63, pid=4102, Row Remapper: New row marked for remapping'

  - id: xid-off-the-bus
    pattern:
      - 'NVRM: Xid \([^)]*\): 79\b'
      - 'NVRM: .*fallen off the bus'
      - 'GPU has fallen off the bus'
    category: node
    kind: gpu-lost
    precedence: 95
    summary: A GPU has dropped off the PCIe bus (Xid 79).
    fix: Retry on another node; the admin must reboot this one and check its power and cooling.
    matches: 'NVRM: Xid (PCI:0000:17:00): 79, pid=''<unknown>'', name=<unknown>, GPU has fallen off the bus.'

  - id: xid-nvlink
    pattern:
      - 'NVRM: Xid \([^)]*\): (?:74|155)\b'
      - 'NVRM: Xid \([^)]*\): (?:14[4-9]|150)\b(?!.*Nonfatal)'
      - 'SXid \([^)]*\): \d+, (?:Fatal|Severity 1 )'
    category: node
    kind: nvlink
    precedence: 95
    summary: An NVLink or NVSwitch link failed.
    fix: Retry on another node; the admin must reset the GPUs and check the links.
    matches:
      - 'NVRM: Xid (PCI:0000:17:00): 149, NETIR_LINK_EVT Fatal XC0 i0 Link 04'
      - 'nvidia-nvswitch1: SXid (PCI:0000:c4:00.0): 20034, Fatal, Link 30 LTSSM Fault Up'
    misses: 'nvidia-nvswitch1: SXid (PCI:0000:c4:00.0): 12028, Non-fatal, Link 32 egress non-posted PRIV error'

  - id: xid-firmware
    pattern: 'NVRM: Xid \([^)]*\): (?P<xid>46|61|62|110|119|120|136|143|158)\b'
    category: node
    kind: gpu-firmware
    precedence: 95
    summary: The GPU's firmware stopped answering (Xid {xid}).
    fix: Retry on another node; the admin must reset the GPU.
    matches: 'NVRM: Xid (PCI:0000:17:00): 119, pid=4102, name=python, Timeout after 6s of waiting for RPC response from GPU0 GSP!'

  - id: xid-after-hardware-fault
    pattern:
      - 'caused by previous Xid (?:48|6[24]|7[49]|9[45]|119|120|14\d|15[058])\b'
      - 'GPU recovery action changed from .* to 0x[1-9]'
    category: node
    kind: gpu-fault
    precedence: 90
    summary: The driver gave up on a GPU after a hardware fault.
    fix: Retry on another node; the admin must reset the GPU or reboot.
    matches:
      - 'NVRM: Xid (PCI:0000:17:00): 45, pid=4102, name=python, Ch 00000008 caused by previous Xid 74'
      - 'NVRM: Xid (PCI:0000:17:00): 154, GPU recovery action changed from 0x0 (None) to 0x2 (Node Reboot Required)'
    misses: 'NVRM: Xid (PCI:0000:17:00): 45, pid=4102, name=python, Ch 00000008 caused by previous Xid 31'

  - id: xid-application
    pattern: 'NVRM: Xid \([^)]*\): (?P<xid>13|31|43|69)\b'
    category: code
    kind: gpu-fault
    precedence: 56
    summary: A GPU kernel faulted (Xid {xid}), which is nearly always a bug in the program.
    fix: Run it under `compute-sanitizer` to find the kernel.
    experiment: Run the same commit on another node; if it passes there, have this GPU tested with `dcgmi diag -r 3`.
    matches: 'NVRM: Xid (PCI:0000:17:00): 31, pid=4102, name=python, Ch 00000008, intr 00000000. MMU Fault: ENGINE GRAPHICS'
    misses: 'NVRM: Xid (PCI:0000:17:00): 136, Link training failed'

  - id: xid-channel-removed
    pattern: 'NVRM: Xid \([^)]*\): 45\b'
    role: consequence
    category: code
    kind: gpu-fault
    precedence: 30
    matches: 'NVRM: Xid (PCI:0000:17:00): 45, pid=4102, name=python, Ch 00000008'

  # Either the program or the driver may be at fault, so these excuse nothing.
  - id: xid-undecided
    pattern: 'NVRM: Xid \([^)]*\): (?:8|32|38|44|68|109|137)\b'
    role: consequence
    category: unknown
    kind: gpu-fault
    precedence: 31
    experiment: Run the same commit on another node; if it fails there too, the fault is the program's.
    matches: 'NVRM: Xid (PCI:0000:17:00): 109, pid=4102, name=python, Ch 00000010, errorString CTX SWITCH TIMEOUT'

  - id: xid-notice
    pattern:
      - 'NVRM: Xid \([^)]*\): (?:63|92|93|121|156|157)\b'
      - 'SXid \([^)]*\): \d+, Non-fatal'
      - 'NVRM: GPU at PCI:[\w:]+ GPU-'
      - 'module verification failed: signature and/or required key missing'
    role: harmless
    precedence: 60
    matches: 'NVRM: Xid (PCI:0000:17:00): 92, pid=''<unknown>'', name=<unknown>, High single-bit ECC error rate'

  # The driver's own assertions are not the job's.
  - id: nvidia-driver-chatter
    pattern: 'NVRM: (?:GPU\d+ )?nv(?:Assert|Check)\w+: '
    role: harmless
    precedence: 60
    matches: 'NVRM: nvAssertFailedNoLog: Assertion failed: 0 @ kernel_gsp.c:1476'

  - id: nvidia-module
    pattern:
      - 'RmInitAdapter failed'
      - 'rm_init_adapter failed'
      - 'NVRM: No NVIDIA (?:graphics adapter|GPU) (?:probed|found)'
      - 'NVIDIA probe routine (?:was not called|failed) for \d+ device'
      - 'NVRM: API mismatch'
      - 'NVRM: .*NV_ERR_(?:RESET_REQUIRED|GPU_IS_LOST|GPU_IN_FULLCHIP_RESET)'
      - 'NVRM: .*(?:\* GSP Timeout \*|Memory Subsystem Error detected|GSP-RM.* (?:crash|not responding)|Timeout waiting for RPC from GSP)'
      - 'NVRM: GPU \S+ Failed to (?:copy vbios|enable MSI|initialize)'
      - 'NVRM: .*(?:I/O region assigned to your NVIDIA device is invalid|does not have the necessary power cables)'
    category: node
    kind: driver
    precedence: 90
    summary: The NVIDIA kernel driver cannot use a GPU of this node.
    fix: Retry on another node; the admin must reload the driver or reboot.
    matches: 'NVRM: GPU 0000:17:00.0: RmInitAdapter failed! (0x62:0x40:2404)'
