# The CUDA runtime, driver and libraries, as any program reports them.
signatures:
  - id: cuda-out-of-memory
    pattern:
      - 'CUDA out of memory'
      - '(?i)\bcuda\b.{0,60}\bout of memory'
      - 'CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation'
      - '\bCU(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_ALLOC_FAILED|CUFFT_ALLOC_FAILED'
      - '(?:torch|cuda|memory)\.OutOfMemoryError'
      - 'RESOURCE_EXHAUSTED: (?:Out of memory|Failed to allocate|Error allocating device buffer)'
      - 'OOM when allocating tensor'
      - 'Allocator \(\w+\) ran out of memory trying to allocate'
      - 'cudaMalloc\w*.{0,60}\bout of memory'
      - 'Failed to CUDA (?:calloc|malloc)'
      - 'Kokkos(?: ERROR:)? .*failed to allocate'
      - 'No available memory for the cache blocks'
      - '(?:larger than|more than) the (?:available KV cache memory|maximum number of tokens that can be stored in KV cache)'
      - 'rmm::(?:out_of_memory|bad_alloc)|std::bad_alloc: out_of_memory'
      - '(?:XPU|MPS backend) out of memory'
      - '(?i)\b(?:not enough|insufficient|out of|ran out of) (?:free )?(?:GPU|device|video) memory'
      - 'free device memory left'
      - 'Out of GPU memory trying to allocate'
      - 'CL_MEM_OBJECT_ALLOCATION_FAILURE'
      - 'Error Code \d+: OutOfMemory'
      - '\bCUDNN_STATUS_\w*ALLOCATION_FAILED'
      - 'ERROR_OUT_OF_DEVICE_MEMORY|ErrorOutOfDeviceMemory'
      - 'errors_impl\.ResourceExhaustedError'
    unless: 'The caller indicates that this is not a failure'
    category: memory
    kind: device-memory
    precedence: 76
    summary: The GPU ran out of memory.
    fix: Use a smaller batch or model, free what is no longer needed, or ask for a larger GPU.
    matches:
      - 'torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.'
      - 'include/alloc.h:104 NCCL WARN Cuda failure ''out of memory'''

  - id: cuda-pinned-memory
    pattern:
      - 'could not allocate pinned host memory'
      - 'failed to alloc \d+ bytes on host'
    category: memory
    kind: host-memory
    precedence: 77
    summary: The host ran out of memory that can be pinned for the GPU.
    fix: Ask for more memory, or pin less.
    matches: 'could not allocate pinned host memory of size: 2147483648'

  - id: cuda-kernel-fault
    pattern:
      - 'illegal memory access was encountered'
      - 'an illegal instruction was encountered'
      - '(?i)\bcuda\b.{0,80}misaligned address'
      - 'CUDA_ERROR_(?:ILLEGAL_ADDRESS|ILLEGAL_INSTRUCTION|MISALIGNED_ADDRESS|INVALID_PC)\b'
      - 'cudaError(?:IllegalAddress|IllegalInstruction|MisalignedAddress)\b'
    unless: 'Search for `cudaError'
    category: code
    kind: gpu-fault
    precedence: 58
    fix: Rerun with CUDA_LAUNCH_BLOCKING=1, or under `compute-sanitizer`, to find the kernel.
    experiment: Run the same commit on another node; if it passes there, look for an Xid in this node's kernel log.
    matches:
      - 'RuntimeError: CUDA error: an illegal memory access was encountered'

  - id: cuda-kernel-check
    pattern:
      - 'device-side assert triggered'
      - '\b(?:CUDA_ERROR_ASSERT|cudaErrorAssert)\b'
      - 'block: \[\d+,\d+,\d+\], thread: \[\d+,\d+,\d+\] Assertion'
      - '^=+ Invalid __(?:global|shared|local)__ (?:read|write|atomic)'
      - '^=+ (?:Error: Race reported|Uninitialized __global__ memory read)'
      - 'Kokkos::(?:abort: |View ERROR: attempt)'
    unless: 'Search for `cudaError'
    category: code
    kind: gpu-fault
    precedence: 58
    fix: Rerun with CUDA_LAUNCH_BLOCKING=1, so that the stack shows the call that launched the kernel.
    matches: 'gather.cu:88: pick: block: [0,0,0], thread: [31,0,0] Assertion `slot < size` failed.'

  - id: cuda-misuse
    pattern:
      - '(?i)\bcuda\b.{0,60}invalid (?:configuration argument|argument|resource handle|device pointer)'
      - 'too many resources requested for launch'
      - '\bCU(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_(?:INVALID_VALUE|BAD_PARAM|NOT_SUPPORTED)'
      - 'Cannot re-initialize CUDA in forked subprocess'
      - 'operation not permitted when stream is capturing'
    category: code
    kind: cuda-call
    precedence: 55
    matches: 'RuntimeError: CUDA error: invalid configuration argument'

  # A bad GPU gives these too; only an Xid in the kernel log tells.
  - id: cuda-launch-failure
    pattern:
      - 'unspecified launch failure'
      - 'CUDA_ERROR_LAUNCH_FAILED|cudaErrorLaunchFailure'
      - 'Invalid access of peer GPU memory over nvlink or a hardware error'
    category: code
    kind: gpu-fault
    precedence: 54
    fix: Run it under `compute-sanitizer` to find the kernel.
    experiment: Run the same commit on another node; if it passes there, look for an Xid in this node's kernel log.
    matches: 'RuntimeError: CUDA error: unspecified launch failure'

  - id: cuda-wrong-build
    pattern:
      - 'no kernel image is available for execution on the device'
      - 'CUDA driver version is insufficient for CUDA runtime version'
      - 'The NVIDIA driver on your system is too old'
      - 'the provided PTX was compiled with an unsupported toolchain'
      - 'forward compatibility was attempted on non supported HW'
      - 'CUDA_ERROR_(?:NO_BINARY_FOR_GPU|UNSUPPORTED_PTX_VERSION)|cudaError(?:InsufficientDriver|NoKernelImageForDevice)'
      - 'Unsupported gpu architecture '''
      - 'unsupported GNU version! gcc versions later than'
      - 'The detected CUDA version \([\d.]+\) mismatches the version'
      - 'Torch not compiled with CUDA enabled'
      - 'cuDNN version incompatibility'
      - '(?:only supports \w+ GPUs or newer|only supported on GPUs with compute capability)'
    category: config
    kind: cuda-version
    precedence: 74
    summary: The program was built for another CUDA version or GPU than this node has.
    fix: Build for this GPU's architecture, with a toolkit that the node's driver supports.
    experiment: Run the same commit on another node of this type; if it passes there, this node's driver is out of date.
    matches:
      - 'RuntimeError: CUDA error: no kernel image is available for execution on the device'
      - 'nvcc fatal   : Unsupported gpu architecture ''compute_100'''

  - id: cuda-no-device
    pattern:
      - 'no CUDA-capable device is detected'
      - 'No (?:CUDA|HIP) GPUs are available'
      - 'Found no NVIDIA driver on your system'
      - 'CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice'
      - 'invalid device ordinal'
      - 'ProcessGroupNCCL is only supported with GPUs, no GPUs found'
      - '(?i)number of required GPUs exceeds the total number of available'
      - '[Ww]orld size \(\d+\) is larger than the number of available GPUs'
      - 'You requested gpu: .*But your machine only has'
      - 'device >= 0 && device < num_gpus'
      - 'RuntimeError: Failed to infer device type'
    category: config
    kind: no-gpu
    precedence: 62
    summary: The program does not see the GPU that it wants.
    fix: Ask for as many GPUs as it uses, pass them into the container, and leave CUDA_VISIBLE_DEVICES as Slurm set it.
    experiment: Run `nvidia-smi -L` in the same allocation; if it lists fewer GPUs than Slurm granted, the node is at fault.
    matches:
      - 'RuntimeError: No CUDA GPUs are available'
      - 'RuntimeError: CUDA error: invalid device ordinal'

  - id: gpu-not-available
    pattern:
      - '(?:Error|Exception): .*(?i:\b(?:CUDA|GPU) (?:is )?(?:not |un)available|\bno (?:supported |visible |CUDA )?GPUs? (?:\w+ )?(?:available|found|detected|devices))'
      - 'on a CUDA device but torch\.cuda\.is_available\(\) is False'
      - 'Your setup doesn''t support bf16/gpu'
    unless: 'Warning|WARNING'
    category: config
    kind: no-gpu
    precedence: 56
    scope: tooling
    summary: The program does not see the GPU that it wants.
    fix: Ask for a GPU, pass it into the container, and use a build with CUDA.
    experiment: Run `nvidia-smi -L` in the same allocation; if it lists fewer GPUs than Slurm granted, the node is at fault.
    matches: 'RuntimeError: CUDA is not available'

  - id: cuda-kernel-timeout
    pattern: 'the launch timed out and was terminated'
    category: timeout
    kind: hang
    precedence: 57
    summary: A GPU kernel ran until the driver's watchdog stopped it.
    fix: Look for a kernel that never ends, or split its work.
    matches: 'RuntimeError: CUDA error: the launch timed out and was terminated'

  - id: cuda-error
    pattern:
      - '\b(?:CUDA|HIP) (?:[Ee]rror|failure)(?::| at | \d)'
      - 'Cuda failure (?:\d+ )?'''
      - '\bCU(?:BLAS|DNN)_STATUS_(?:INTERNAL_ERROR|NOT_INITIALIZED|EXECUTION_FAILED)'
      - '\bGPUassert: \S'
      - '\bError Code \d+: (?:Internal|API Usage) Error \('
    category: code
    kind: cuda-call
    precedence: 44
    fix: Rerun with CUDA_LAUNCH_BLOCKING=1 to find the call.
    experiment: Run the same commit on another node; if it passes there, look for an Xid in this node's kernel log.
    matches: 'CUDA error at reduce.cu:71 code=400'

  - id: cuda-noise
    pattern:
      - 'CUDA kernel errors might be asynchronously reported'
      - 'Compile with `TORCH_USE_CUDA_DSA`'
      - 'For debugging consider passing CUDA_LAUNCH_BLOCKING'
      - 'Search for `(?:cuda|hip)Error\w+'''
      - 'Unable to register cu(?:DNN|FFT|BLAS) factory'
      - 'Could not load dynamic library ''lib'
      - 'TF-TRT Warning'
    role: harmless
    precedence: 89
    matches: 'For debugging consider passing CUDA_LAUNCH_BLOCKING=1'
