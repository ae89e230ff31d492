# The Linux kernel's log.
signatures:
  - id: kernel-oom-killer
    pattern:
      - '[Oo]ut of memory: Kill(?:ed)? process \d+'
      - 'invoked oom-killer'
      - 'oom-kill:constraint='
      - 'killed by the OOM killer'
      - 'Failed with result ''oom-kill'''
    category: memory
    kind: host-memory
    precedence: 91
    summary: The kernel killed a process because memory ran out.
    fix: Ask for more memory, or use less.
    matches: 'Memory cgroup out of memory: Killed process 4102 (python) total-vm:9120044kB'

  - id: kernel-memory-fault
    pattern:
      - 'MCE: Killing \S+ due to hardware memory corruption'
      - 'Memory failure: 0x[0-9a-f]+: '
      - 'Uncorrected hardware memory error'
      - '\[Hardware Error\]: .*(?:Machine Check Exception|Uncorrected|event severity: fatal|Processor context corrupt)'
      - 'EDAC MC\d\d?: [1-9]\d* UE\b'
    category: node
    kind: host-memory-fault
    precedence: 94
    summary: The node's memory or processor had an error that could not be corrected.
    fix: Retry on another node; the admin must check the hardware.
    matches: 'EDAC MC1: 1 UE memory read error on CPU_SrcID#0_MC#1_Chan#2_DIMM#0'
    misses: 'EDAC MC1: 1 CE memory read error on CPU_SrcID#0_MC#1_Chan#2_DIMM#0'

  - id: kernel-disk-fault
    pattern:
      - '(?:I/O|critical medium|critical target) error, dev (?!loop|sr\d|fd\d)\w+, sector'
      - 'Buffer I/O error on dev(?:ice)? (?!loop|sr\d|fd\d)'
      - 'EXT4-fs error \(device'
      - 'Remounting filesystem read-only'
      - 'XFS \(\S+\): (?:Corruption|metadata I/O error|.*Shutting down filesystem)'
      - 'nvme\d+: (?:controller is down|Removing after probe failure|Device not ready)'
      - 'Structure needs cleaning'
    category: node
    kind: disk
    precedence: 90
    summary: A disk of this node is failing.
    fix: Retry on another node; the admin must check the disk.
    matches: 'blk_update_request: I/O error, dev nvme0n1, sector 88120 op 0x1:(WRITE)'
    misses: 'blk_update_request: I/O error, dev fd0, sector 0'

  - id: kernel-pcie-fault
    pattern:
      - 'PCIe Bus Error: severity=Uncorrect(?:ed|able) \(Fatal\)'
      - 'AER: (?:Multiple )?Uncorrect(?:ed|able) \(Fatal\) error'
      - 'AER: device recovery failed'
    category: node
    kind: pcie
    precedence: 90
    summary: A PCIe device of this node had a fatal error.
    fix: Retry on another node; the admin must check the device.
    matches: 'pcieport 0000:40:01.1: PCIe Bus Error: severity=Uncorrected (Fatal), type=Transaction Layer'

  - id: kernel-crash
    pattern:
      - 'Kernel panic - not syncing'
      - 'BUG: soft lockup - CPU#'
      - 'Watchdog detected hard LOCKUP'
      - 'BUG: (?:unable to handle (?:kernel|page fault)|kernel NULL pointer dereference)'
      - 'kernel BUG at \S+:\d+!'
      - 'rcu: INFO: rcu_\w+ (?:self-)?detected stall'
    category: node
    kind: kernel
    precedence: 86
    scope: tooling
    summary: The node's kernel crashed or locked up.
    fix: Retry on another node; the admin must reboot this one.
    matches: 'watchdog: BUG: soft lockup - CPU#14 stuck for 23s! [kworker/14:1:911]'

  - id: kernel-blocked-task
    pattern: 'INFO: task \S+ blocked for more than \d+ seconds'
    role: consequence
    category: timeout
    kind: hang
    precedence: 36
    summary: A process was stuck in the kernel, usually on a file system or driver.
    fix: Read the stack below the line to see on which.
    matches: 'INFO: task python:4102 blocked for more than 120 seconds.'

  - id: kernel-segfault
    pattern:
      - '\[\d+\]: segfault at [0-9a-f]+ ip'
      - 'traps: \S+ (?:general protection|trap divide error)'
    role: consequence
    category: code
    kind: crash
    precedence: 52
    matches: 'solver[4102]: segfault at 18 ip 000055d0c0a1 sp 00007ffd error 4 in solver'

  - id: kernel-corrected
    pattern:
      - 'EDAC \w+: \d+ CE\b'
      - 'Machine check events logged'
      - 'severity=Correct(?:ed|able)'
      - 'AER: (?:Multiple )?Correct(?:ed|able) error'
      - '\[Hardware Error\]: .*(?:[Cc]orrected by h/w|severity: corrected|Corrected error)'
      - '\b\d+ (?:new )?correctable hardware errors detected'
    role: harmless
    precedence: 70
    matches: 'mce: [Hardware Error]: Machine check events logged'
