# AMD GPUs: the amdgpu kernel driver, HSA and HIP.
signatures:
  - id: amdgpu-uncorrectable
    pattern:
      - 'uncorrectable hardware error ?\(ERREVENT_ATHUB_INTERRUPT\)'
      - '\b[1-9]\d* (?:new )?uncorrectable hardware errors detected'
      - 'hipErrorECCNotCorrectable'
      - 'HW Exception by GPU node.*reason ?: ?ECC'
      - 'amdgpu.*(?:exceeds? (?:the )?(?:bad page )?threshold|poison (?:consumption|is consumed))'
    category: node
    kind: ecc
    precedence: 95
    summary: The AMD GPU had a hardware error that could not be corrected.
    fix: Retry on another node; the admin must reset the GPU, and replace it if this recurs.
    matches: 'amdgpu 0000:c3:00.0: amdgpu: 2 uncorrectable hardware errors detected in umc block'
    misses: 'amdgpu 0000:c3:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block'

  - id: amdgpu-lost
    pattern:
      - 'amdgpu.*(?:GPU reset\(\d+\) failed|ASIC reset failed|GPU Recovery Failed)'
      - 'amdgpu.*(?:device lost from bus|Fatal error during GPU init)'
      - 'ROCk module is NOT (?:loaded|live)'
      - 'Driver not initialized \(amdgpu not found in modules\)'
      - 'Unable to open /dev/kfd read-write: (?!Permission denied|No such file|Operation not permitted)'
      - 'amdgpu: probe of \S+ failed with error'
      - 'amdgpu.*(?:resume of IP block \S+ failed|hw_init of IP block \S+ failed)'
      - 'amdgpu.*(?:MES might be in unrecoverable state|SMU: I''m not done with your previous command)'
      - '\b(?:RSMI|AMDSMI)_STATUS_(?:INIT_ERROR|DRIVER_NOT_LOADED)\b'
    category: node
    kind: gpu-lost
    precedence: 90
    summary: The AMD GPU or its driver on this node does not work.
    fix: Retry on another node; the admin must reload the driver or reboot.
    matches:
      - 'amdgpu 0000:c3:00.0: amdgpu: GPU reset(2) failed'
      - 'ROCk module is NOT loaded, possibly no GPU devices'

  - id: rocm-cannot-initialise
    pattern: 'Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES'
    near: 'hsa api call failure at: \S*rocminfo'
    category: node
    kind: driver
    precedence: 71
    summary: Even rocminfo cannot start the ROCm runtime on this node.
    fix: Retry on another node; the admin must reload the driver or reboot.
    matches:
      - |-
        hsa api call failure at: /src/rocminfo/rocminfo.cc:1148
        Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES: The runtime failed to allocate the necessary resources.
    misses: 'Call returned HSA_STATUS_ERROR_OUT_OF_RESOURCES'

  - id: rocm-kernel-fault
    pattern:
      - 'Memory access fault by GPU node-\d+'
      - 'HSA_STATUS_ERROR_(?:MEMORY_APERTURE_VIOLATION|MEMORY_FAULT|ILLEGAL_INSTRUCTION|EXCEPTION)'
      - 'hipErrorIllegalAddress'
      - 'amdgpu.*\[(?:gfx|mm)hub\d?\] (?:no-retry |retry )?page fault'
    category: code
    kind: gpu-fault
    precedence: 58
    fix: Rerun with AMD_SERIALIZE_KERNEL=3, or under rocgdb, to find the kernel.
    experiment: Run the same commit on another node; if it passes there, look for amdgpu's errors in this node's kernel log.
    matches: 'Memory access fault by GPU node-4 (Agent handle: 0x55d0c0) on address 0x7f2a00. Reason: Page not present or supervisor privilege.'

  # A kernel that never ends gives these as often as a bad GPU does.
  - id: rocm-gpu-hang
    pattern:
      - 'HW Exception by GPU node-\d+.*GPU Hang'
      - 'ring \S+ timeout, signaled seq='
      - 'amdgpu: GPU reset begin'
    category: unknown
    kind: gpu-hang
    precedence: 46
    summary: The AMD GPU hung and was reset.
    experiment: Run the same commit on another node; if it hangs there too, the fault is the program's.
    matches: 'HW Exception by GPU node-2 (Agent handle: 0x55d0c0) reason :GPU Hang'

  - id: rocm-out-of-memory
    pattern:
      - 'HIP out of memory'
      - 'HIP error: out of memory'
      - 'hipError(?:OutOfMemory|MemoryAllocation)'
      - 'HSA_STATUS_ERROR_OUT_OF_RESOURCES.*Available Free mem'
    category: memory
    kind: device-memory
    precedence: 77
    summary: The GPU ran out of memory.
    fix: Use a smaller batch or model, free what is no longer needed, or ask for a larger GPU.
    matches: 'RuntimeError: HIP error: out of memory'

  - id: rocm-wrong-setup
    pattern:
      - 'hipErrorNoBinaryForGpu'
      - 'HIP error: invalid device function'
      - 'rocBLAS error: Cannot read \S*TensileLibrary'
      - 'no ROCm-capable device is detected|hipErrorNoDevice'
      - 'Unable to open /dev/kfd read-write: (?:Permission denied|No such file|Operation not permitted)'
      - 'HSA_STATUS_ERROR_INVALID_(?:ISA|CODE_OBJECT)'
    category: config
    kind: rocm-setup
    precedence: 72
    summary: The program was not built for this AMD GPU, or may not use it.
    fix: Build for the GPU's gfx architecture, and give the job /dev/kfd and /dev/dri.
    experiment: Run the same commit on another node of this type; if it passes there, this node's driver is out of date.
    matches: 'RuntimeError: HIP error: invalid device function'
