import pytest

NVML = "Failed to initialize NVML: Driver/library version mismatch"
STALE = "rm: cannot remove 'scratch/a': Stale file handle"
AT_EXIT = "Exception ignored in atexit callback: <function flush>\nOSError: [Errno 116] Stale file handle"
SEGFAULT = "Segmentation fault (core dumped)"


@pytest.mark.parametrize("trouble", [NVML, STALE, AT_EXIT])
@pytest.mark.parametrize(
    "fault",
    [
        SEGFAULT,
        "free(): double free detected in tcache 2",
        "RuntimeError: the tensors have 3 and 4 dimensions",
        "CUDA error: an illegal memory access was encountered",
        "solve: a.c:3: main: Assertion `n > 0' failed.",
        "FAILED t.py::test_a - RuntimeError: bad sum",
    ],
)
def test_trouble_beside_an_unrelated_fault_is_no_excuse(check, trouble, fault):
    check("code", f"{trouble}\n{fault} <<")
    check("code", f"{fault} <<\n{trouble}")


@pytest.mark.parametrize(
    ("category", "log"),
    [
        ("node", f"{NVML}\nRuntimeError: No CUDA GPUs are available"),
        ("node", f"{NVML}\ncudaGetDeviceCount failed with 803\n{SEGFAULT}"),
        ("node", f"{NVML}\nsubprocess.CalledProcessError: Command 'probe' returned non-zero exit status 18."),
        ("node", f"CUDA error: uncorrectable ECC error encountered\n{SEGFAULT}"),
        ("infra", f"{STALE}\nBus error (core dumped)"),
        ("infra", f"{STALE}\nRuntimeError: the mesh file is empty"),
        ("code", f"OSError: [Errno 116] Stale file handle: 'mesh'\n{SEGFAULT}"),
        ("code", f"solver: {NVML}\n{SEGFAULT}"),
        ("code", f"nvmlDeviceGetHandleByIndex failed: GPU is lost\n{SEGFAULT}"),
        ("code", "open failed: Stale NFS file handle\nProcess completed with exit code 139"),
        ("code", "RuntimeError: the sum is 3\nOSError: [Errno 116] Stale file handle: 'out'"),
        ("code", "solve: a.c:3: main: Assertion `n > 0' failed.\nRemapping Failure Occurred : Yes"),
        ("node", "a.cu:3: main: Assertion `e == cudaSuccess' failed.\nRemapping Failure Occurred : Yes"),
        ("infra", "RuntimeError: cannot save\nOSError: [Errno 116] Stale file handle: 'out'"),
        ("code", f"solve: reading the mesh: Stale file handle\n{SEGFAULT}"),
    ],
)
def test_a_fault_is_excused_only_by_what_could_bring_it_about(check, category, log):
    check(category, log)
