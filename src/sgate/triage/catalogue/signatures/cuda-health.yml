# CUDA errors that only a bad or dirty machine gives.
defaults: {category: node}
signatures:
  - id: cuda-ecc
    pattern:
      - 'uncorrectable ECC error encountered'
      - 'CUDA_ERROR_ECC_UNCORRECTABLE|cudaErrorECCUncorrectable'
      - '(?i)\b(?:double.bit|uncorrectable|uncorrected) ECC errors? (?:detected|occurred|found|on GPU)'
    unless: '(?i)\b(?:no|0) (?:\w+ )?(?:double|uncorrect)|detected ?[:=] ?(?:0|no|false)\b'
    kind: ecc
    precedence: 88
    summary: The GPU's memory had an error that could not be corrected.
    fix: Retry on another node; the admin must reset the GPU, and replace it if this recurs.
    matches: 'RuntimeError: CUDA error: uncorrectable ECC error encountered'
    misses: 'no uncorrectable ECC errors detected'

  - id: cuda-nvlink
    pattern:
      - 'uncorrectable NVLink error detected'
      - 'CUDA_ERROR_NVLINK_UNCORRECTABLE|cudaErrorNvlinkUncorrectable'
    kind: nvlink
    precedence: 88
    summary: A link between GPUs failed.
    fix: Retry on another node; the admin must reset the GPUs and check the links.
    matches: 'Cuda failure ''uncorrectable NVLink error detected during the execution'''
    misses: 'nvlink error   : Undefined reference to ''table'' in ''lookup.o'''

  - id: cuda-device-busy
    pattern:
      - 'CUDA-capable device(?:s are|\(s\) is/are) busy or unavailable'
      - 'CUDA_ERROR_DEVICE_UNAVAILABLE|cudaErrorDevicesUnavailable'
    kind: gpu-busy
    precedence: 80
    summary: The GPU is held by another process, or is unusable.
    fix: Retry on another node; the admin should look for leftover processes.
    experiment: Run `nvidia-smi` as the job's first command; if the GPU is idle then, the job's own processes share a GPU that is in exclusive mode.
    matches: 'RuntimeError: CUDA error: CUDA-capable device(s) is/are busy or unavailable'

  - id: cuda-cannot-initialise
    pattern:
      - 'CUDA unknown error - this may be due to an incorrectly set up environment'
      - 'cuInit(?:\(0\))?(?: failed)?:? .*(?:CUDA_ERROR_UNKNOWN|[Uu]nknown error)'
      - 'cudaGetDeviceCount(?:\(\))? returned 999\b'
      - 'Unexpected error from cudaGetDeviceCount\(\).*Error (?:101|999):'
      - 'CUDA driver initialization failed'
      - 'cuda(?:GetDeviceCount|SetDevice)\b.{0,40}(?:initialization error|unknown error|cudaErrorUnknown)'
      - 'Error initializing CUDA: CUDA_ERROR_(?:NOT_INITIALIZED|UNKNOWN)'
      - 'CUDA_ERROR_UNKNOWN.*\bcuInit|cuInit.*CUDA_ERROR_(?:UNKNOWN|NOT_INITIALIZED)'
      - 'MPS (?:client failed to connect to the MPS control daemon|server is not ready to accept)'
      - '(?:init\.cc|cudawrap\.cc):\d+ NCCL WARN Cuda failure (?:3 )?''initialization error'''
    unless: 'fork'
    kind: driver
    precedence: 78
    summary: CUDA could not start on this node.
    fix: Retry on another node; the admin should reload nvidia_uvm or reboot.
    experiment: Run the same commit on another node; if it fails there too, the job's image or environment is at fault.
    matches: 'failed call to cuInit: CUDA_ERROR_UNKNOWN: unknown error'

  # Later in a run, error 999 may be the program's.
  - id: cuda-unknown-at-start
    pattern:
      - '(?i)\bcuda (?:runtime )?(?:error|failure)\b.{0,12}unknown error'
      - '\b(?:cudaErrorUnknown|CUDA_ERROR_UNKNOWN)\b'
    near: 'cuInit|cudaGetDeviceCount|_cuda_init|_lazy_init|[Ff]ailed to initiali[sz]e|set_device|cudaSetDevice'
    kind: driver
    precedence: 77
    summary: CUDA could not start on this node.
    fix: Retry on another node; the admin should reload nvidia_uvm or reboot.
    experiment: Run the same commit on another node; if it fails there too, the job's image or environment is at fault.
    matches:
      - |2-
            torch._C._cuda_init()
        RuntimeError: CUDA error: unknown error
    misses: 'RuntimeError: CUDA error: unknown error'

  - id: gpu-full-at-start
    pattern:
      - 'Free memory on device .* on startup is less than desired GPU memory utilization'
      - 'The memory capacity is unbalanced\. Some GPUs may be occupied by other processes'
    kind: dirty-gpu
    precedence: 79
    summary: The GPU's memory was taken before the program began.
    fix: Retry on another node.
    experiment: Run `nvidia-smi` as the job's first command; if the GPU is empty then, an earlier process of the job holds the memory.
    matches: 'ValueError: Free memory on device (9.2/79.2 GiB) on startup is less than desired GPU memory utilization (0.9, 71.3 GiB).'
