# AWS Trainium and Inferentia.
signatures:
  - id: neuron-hardware
    pattern:
      - 'NRT_EXEC_HW_ERR_(?:REPAIRABLE_)?(?:HBM|NC)_UE'
      - 'NEURON_HW_ERR='
      - '\bNRT_HW_ERROR\b'
      - '(?:NRT|TDRV):.*[Uu]ncorrectable (?:HBM |memory )+error'
    unless: 'NRT_EXEC_HW_ERR_(?:COLLECTIVES|DMA_ABORT)'
    category: node
    kind: neuron-hardware
    precedence: 90
    summary: A Neuron device had a hardware error.
    fix: Retry on another node; the admin must reboot or replace this instance.
    matches: 'ERROR  TDRV:exec_process  (FATAL-RT-UNDEFINED-STATE) NEURON_HW_ERR=NRT_EXEC_HW_ERR_HBM_UE instance-id=i-0abc'

  - id: neuron-driver
    pattern:
      - 'Unable to determine Neuron Driver version'
      - '(?:NRT|TDRV):.*(?:No neuron device available|Failed to reset|Could not open the device)'
      - 'NRT:.*Cannot find Neuron devices'
    category: node
    kind: driver
    precedence: 84
    summary: The Neuron driver on this node does not answer.
    fix: Retry on another node; in a container, pass the /dev/neuron devices in.
    matches: 'ERROR   NRT:nrt_init      Unable to determine Neuron Driver version.'

  - id: neuron-cores-taken
    pattern:
      - 'Neuron ?Core\(s\) not available'
      - 'NRT_LOAD_NOT_ENOUGH_NC|NERR_RESOURCE_NC'
    category: config
    kind: neuron-cores
    precedence: 78
    summary: A process asked for Neuron cores that another already holds.
    fix: Give each process its own cores with NEURON_RT_VISIBLE_CORES or NEURON_RT_NUM_CORES.
    matches: 'ERROR   NRT:nrt_allocate_neuron_cores  Logical Neuron Core(s) not available - Requested:2 Available:0'

  - id: neuron-out-of-memory
    pattern:
      - 'Failure: NRT_RESOURCE in'
      - 'TDRV:.*Failed to alloc(?:ate)? (?:DEVICE memory|[\d.]+ ?[KMG]?B|\d+ bytes)'
      - 'NRT_FAIL_HOST_MEM_ALLOC'
    category: memory
    kind: device-memory
    precedence: 76
    summary: The Neuron device ran out of memory.
    fix: Use a smaller batch, or split the model over more cores.
    matches: 'ERROR   NRT:nrt_infodump  Failure: NRT_RESOURCE in nrt_tensor_allocate'

  - id: neuron-version
    pattern:
      - 'NRT_UNSUPPORTED_NEFF_VERSION'
      - 'NEFF version mismatch'
    category: config
    kind: neuron-version
    precedence: 74
    summary: The model was compiled for another Neuron runtime.
    fix: Use a compiler and runtime from the same Neuron release.
    experiment: Run the same commit on another node of this type; if it passes there, this node's driver is out of date.
    matches: 'ERROR   NRT:nrt_infodump  Failure: NRT_UNSUPPORTED_NEFF_VERSION in nrt_load'

  - id: neuron-model-fault
    pattern:
      - '\bNRT_EXEC_(?:BAD_INPUT|OOB|COMPLETED_WITH_(?:NUM_)?ERR)\b'
      - '\[NCC_[A-Z]+\d+\]'
      - 'Inference completed with err: 100[234]\b'
    category: code
    kind: neuron-model
    precedence: 56
    matches: 'ERROR   NRT:nrt_infodump  Failure: NRT_EXEC_OOB in nrt_execute'
