import pytest

GPU_TROUBLE = "Failed to initialize NVML: Driver/library version mismatch"
STORAGE_TROUBLE = "rm: cannot remove '/nfs/scratch': Stale file handle"


@pytest.mark.parametrize("trouble", [GPU_TROUBLE, STORAGE_TROUBLE])
@pytest.mark.parametrize(
    "fault",
    [
        "RuntimeError: mat1 and mat2 must have the same dtype",
        "RuntimeError: the ring has no second half\n+ collect_logs",
        "a.out: a.c:3: main: Assertion `n > 0' failed.\nAborted (core dumped)",
        "[ RUN      ] A.b\na.cc:3: Failure\nValue of: x\n[  FAILED  ] A.b (1 ms)",
    ],
)
def test_trouble_after_a_fault_has_ended_excuses_nothing(check, fault, trouble):
    check("code", f"{fault}\n{trouble}")


def test_a_file_system_does_not_excuse_an_illegal_access(check):
    check("code", f"{STORAGE_TROUBLE}\nRuntimeError: CUDA error: an illegal memory access was encountered")
