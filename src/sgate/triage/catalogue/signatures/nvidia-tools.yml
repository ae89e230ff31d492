# NVML, nvidia-smi, DCGM, the fabric manager and the container hook.
signatures:
  - id: nvidia-driver-unreachable
    pattern:
      - 'NVIDIA-SMI has failed because it couldn''t communicate with the NVIDIA driver'
      - '(?i)(?:NVML|nvml error|NVMLError\w*): driver not loaded'
      - 'NVML_ERROR_DRIVER_NOT_LOADED'
      - 'Failed to initialize NVML: (?:Unknown Error|GPU access blocked)'
      - 'nvidia-container-cli: (?:initialization|detection) error: \S'
      - 'modprobe: (?:FATAL: Module nvidia\w* not found|ERROR: could not insert ''nvidia)'
      - 'nvidia-container-cli: (?:mount|ldcache) error: .*(?:nvidia-persistenced|nvidia-fabricmanager|libnvidia|device rules|/dev/nvidia)'
      - 'nvidia-container-cli: (?:ldcache error: process|mount error: mount operation failed|container error: file lookup)'
      - 'Failed to initialize NVML: (?:GPU is lost|Driver Not Loaded|Uninitialized)'
      - '\b(?:nvml[A-Z]\w+\(\w*\) failed|NVML: [\w ]+): (?:Unknown Error|Driver Not Loaded)'
      - 'failed to stat CDI host device'
    category: node
    kind: driver
    precedence: 86
    summary: The NVIDIA driver on this node does not answer.
    fix: Retry on another node; the admin must reload the driver.
    matches:
      - 'Failed to initialize NVML: Unknown Error'
      - 'nvidia-container-cli: initialization error: nvml error: driver not loaded: unknown'

  - id: nvidia-driver-mismatch
    pattern:
      - '(?i)driver/library version mismatch'
      - 'NVML_ERROR_LIB_RM_VERSION_MISMATCH|NVMLError_LibRmVersionMismatch'
      - 'kernel version [\d.]+ does not match DSO version'
    category: node
    kind: driver
    precedence: 87
    summary: The node's NVIDIA libraries do not match its loaded kernel driver.
    fix: Retry on another node; the admin must reboot this one to finish the driver update.
    experiment: Run `nvidia-smi` on this node outside the job's image and modules; if it works, the job brings a driver library of its own.
    matches: 'Failed to initialize NVML: Driver/library version mismatch'

  # A node with a half-finished update fails NVML too, which outranks this.
  - id: cuda-driver-mismatch
    pattern:
      - 'system has unsupported display driver / cuda driver combination'
      - 'CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|cudaErrorSystemDriverMismatch'
    category: config
    kind: cuda-version
    precedence: 79
    summary: The libcuda that the program loaded does not match this node's driver.
    fix: Take CUDA's `compat` folder off the library path of the image or the modules.
    experiment: Run `nvidia-smi` on this node outside the job's image and modules; if that fails too, the node needs a reboot.
    matches: 'Error 803: system has unsupported display driver / cuda driver combination'

  - id: nvidia-gpu-lost
    pattern:
      - 'Unable to determine the device handle for (?:GPU|gpu)'
      - 'GPU is lost\b'
      - 'NVML_ERROR_(?:GPU_IS_LOST|RESET_REQUIRED)'
      - 'GPU requires reset'
      - 'nvidia-container-cli: detection error: nvml error'
      - '^\| *(?:\d+ +)?ERR! +(?:\S+ +)?ERR!'
      - 'Unable to retrieve N[Vv][Ll]ink information as all links are in[Aa]ctive'
      - 'NVMLError_(?:GpuIsLost|Unknown|ResetRequired)'
    category: node
    kind: gpu-lost
    precedence: 90
    summary: A GPU of this node no longer answers.
    fix: Retry on another node; the admin must reset the GPU or reboot.
    matches: 'Unable to determine the device handle for GPU0000:4E:00.0: Unknown Error'

  - id: nvidia-memory-report
    pattern:
      - 'Remapping Failure Occurred +: Yes'
      - 'Pending Page Blacklist +: Yes'
      - '\bDCGM_FR_(?:VOLATILE_DBE_DETECTED|ROW_REMAP_FAILURE|UNCONTAINED_ERROR|FAULTY_MEMORY|NVLINK_DOWN|PENDING_PAGE_RETIREMENTS)'
      - '(?i)(?<![\w.:=])[1-9]\d* (?:volatile |aggregate )?(?:uncorrectable|uncorrected|double.bit) ECC errors?'
      - 'Detected Critical Xid Error'
      - '^\| (?:GPU Memory|Page Retirement/Row Remap|Memory Bandwidth|Diagnostic) +\| Fail'
    category: node
    kind: ecc
    precedence: 84
    summary: NVIDIA's own diagnostics report a faulty GPU.
    fix: Retry on another node; the admin must reset or replace the GPU.
    matches: '        Remapping Failure Occurred        : Yes'
    misses: '        Remapping Failure Occurred        : No'

  - id: nvidia-fabric
    pattern:
      - 'system not yet initialized'
      - 'CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady'
      - 'cuda(?:GetDeviceCount|SetDevice)(?:\(\))? returned 802\b'
      - 'Failed to start (?:nvidia-fabricmanager|NVIDIA fabric manager)'
      - 'nvidia-fabricmanager\.service: Failed'
      - 'fabric manager NVIDIA GPU driver interface version .* match with driver version'
      - 'Failed to bind NVLink SHARP \(NVLS\) Multicast memory'
      - '(?i)\bfabric ?manager\b.{0,30}\b(?:is not running|not started|inactive|failed)\b'
      - 'IMEX (?:daemon|service|domain) is (?:not running|DOWN)'
    category: node
    kind: fabric-manager
    precedence: 87
    summary: The node's NVSwitch fabric is not up (CUDA error 802).
    fix: Retry on another node; the admin must start the fabric manager that matches the driver.
    matches: 'RuntimeError: Unexpected error from cudaGetDeviceCount(). Error 802: system not yet initialized'

  - id: nvidia-no-devices
    pattern: '^No devices were found'
    category: node
    kind: gpu-lost
    precedence: 46
    scope: tooling
    summary: nvidia-smi finds no GPU on this node.
    fix: Retry on another node.
    experiment: Run `nvidia-smi -L` in a job that asks for a GPU on this node; if it lists one, this job asked for none.
    matches: 'No devices were found'

  - id: gpu-check-failed
    pattern:
      - '(?i)\b(?:gpu|node|hardware) (?:health|sanity|preflight)[ -]?(?:check|test):? (?:has )?fail'
      - '(?i)\bexpected \d+ GPUs?\b.{0,30}\b(?:found|saw|got|lists|only) \d+'
      - '(?i)\bGPU \d+ (?:is |was )?(?:unhealthy|not responding|unresponsive)\b'
    role: consequence
    category: node
    kind: gpu-check
    precedence: 45
    scope: tooling
    summary: A check of this node's hardware failed.
    fix: Retry on another node, and give the check's output to the admin.
    matches:
      - 'GPU health check failed on n03'
      - 'expected 8 GPUs, found 7'
    misses: 'server health check failed'

  - id: nvidia-container-needs
    pattern:
      - 'requirement error: unsatisfied condition: cuda>='
      - 'could not select device driver "\w*" with capabilities'
      - '[Uu]nknown (?:or invalid )?runtime (?:name:|specified) nvidia'
      - 'nvidia-container-cli: device error: .*unknown device'
      - 'unresolvable CDI devices'
    category: config
    kind: gpu-runtime
    precedence: 85
    scope: tooling
    summary: The container asks for a driver, GPU or runtime that this host does not have.
    fix: Use an image for the host's CUDA version, or a host set up for GPU containers.
    experiment: Run the same commit on another node; if it passes there, this node's driver or runtime is out of date.
    matches: 'nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.8, please update your driver'
