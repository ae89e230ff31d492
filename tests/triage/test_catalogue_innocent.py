"""Lines that the catalogue must not misread, with no help from the reasoning around it."""

import pytest

from sgate.triage.catalogue.load import load_catalogue
from sgate.triage.catalogue.signature import Scope, SignatureRole

ORDINARY = """\
-- Performing Test HAVE_WERROR - Failed
-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)
checking for error_at_line... yes
checking whether strerror_r returns char *... no
[ 41%] Building CXX object src/CMakeFiles/core.dir/error_handler.cpp.o
gcc -Wall -Werror -O2 -c fatal.c -o fatal.o
src/pool.c:88:12: warning: unused variable 'error' [-Wunused-variable]
make: [Makefile:12: clean] Error 1 (ignored)
   Compiling thiserror v1.0.61
Setting up libgpg-error0:amd64 (1.43-3) ...
Collecting pytest-timeout==2.3.1
Downloading exceptiongroup-1.2.1-py3-none-any.whl (16 kB)
ERROR: pip's dependency resolver does not currently take into account all the packages that are installed.
npm WARN deprecated request@2.88.2: request has been deprecated
debconf: unable to initialize frontend: Dialog
Unable to find image 'base:12' locally
Error response from daemon: No such container: build-12
 > git fetch --tags --progress https://git.example.org/app.git # timeout=10
Timeout set to expire in 2 hr 0 min
timeout: 300.0s
tests/test_errors.py::test_timeout_is_reported PASSED
[       OK ] Pool.FailsWhenFull (3 ms)
--- PASS: TestConnectionRefused (0.00s)
not ok 4 - drains # TODO later
test result: ok. 12 passed; 0 failed; 0 ignored
Tests run: 12, Failures: 0, Errors: 0, Skipped: 1
100% tests passed, 0 tests failed out of 9
======== 40 passed, 2 xfailed in 12.30s ========
31 examples, 0 failures
# FAIL:  0
==911== ERROR SUMMARY: 0 errors from 0 contexts
check yaml...............................................................Passed
The command "make check" exited with 0.
job 52 ended with status 0
#SBATCH --mail-type=FAIL,TIME_LIMIT
salloc: Nodes n[03-04] are ready for job
slurmstepd: error: couldn't chdir to `/home/ci': No such file or directory: going to /tmp instead
n03:911:911 [0] NCCL INFO NET/IB : No device found.
n03:911:911 [0] NCCL INFO NET/Plugin: Could not find: libnccl-net.so.
| GPU  Name        Persistence-M | Bus-Id        Disp.A | Volatile Uncorr. ECC |
        Remapping Failure Occurred        : No
            DRAM Uncorrectable            : 0
amdgpu 0000:c3:00.0: amdgpu: 0 uncorrectable hardware errors detected in umc block
NVRM: Xid (PCI:0000:17:00): 63, pid=4102, Row Remapper: New row marked for remapping
pcieport 0000:40:01.1: PCIe Bus Error: severity=Corrected, type=Physical Layer
EDAC MC1: 1 CE memory read error on CPU_SrcID#0_MC#1_Chan#2_DIMM#0
        "OOMKilled": false,
Lower the batch size if you run out of memory.
no uncorrectable ECC errors detected
NVRM: nvAssertFailedNoLog: Assertion failed: 0 @ kernel_gsp.c:1476
7120 PENDING (Priority)
step 500 loss 0.404 relative error 5.03e-04
Compile with `TORCH_USE_CUDA_DSA` to enable device-side assertions.
CUDA kernel errors might be asynchronously reported at some other API call.
HTTP errors are often intermittent, and a simple retry will get you on your way.
If reserved but unallocated memory is large try setting PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
    hint   : Try and increase singularity.pullTimeout in the config (current is "20m")
Tests: 12 ok, 0 failed, 0 timed out.
walltime reached: no
no performance regression detected
qsub: waiting for job 52.pbs to start
srun: error: spank: x11.so: Plugin file not found
[n03:911] PMIX ERROR: PMIX_ERR_NO_PERMISSIONS in file dstore_base.c at line 238
"""

# The program's own faults, in words that resemble those of a bad cluster.
NO_EXCUSE = """\
nvlink fatal   : Could not open input file 'scan.o'
NVRM: Xid (PCI:0000:17:00): 13, pid=4102, Graphics SM Warp Exception: Out Of Range Address
NVRM: Xid (PCI:0000:17:00): 43, pid=4102, name=python, Ch 00000008
NVRM: Xid (PCI:0000:17:00): 45, pid=4102, name=python, Ch 00000008 caused by previous Xid 13
RuntimeError: CUDA error: unspecified launch failure
RuntimeError: CUDA error: Invalid access of peer GPU memory over nvlink or a hardware error
Memory access fault by GPU node-2 (Agent handle: 0x55d0c0) on address (nil). Reason: Page not present
HW Exception by GPU node-2 (Agent handle: 0x55d0c0) reason :GPU Hang
ncclSystemError: System call (e.g. socket, malloc) or external library call failed or device error.
ncclRemoteError: A call failed possibly due to a network error or a remote process exiting prematurely.
An ORTE daemon has unexpectedly failed after launch and before
ConnectionRefusedError: [Errno 111] Connection refused
curl: (7) Failed to connect to localhost port 8000: Connection refused
requests.exceptions.HTTPError: 500 Server Error: Internal Server Error for url: http://127.0.0.1:8000/v1/rank
OSError: [Errno 98] Address already in use
OSError: [Errno 28] No space left on device: '/dev/shm/batch-12'
srun: error: n03: task 5: Bus error (core dumped)
slurmstepd: error: *** STEP 52.0 ON n03 CANCELLED AT 2025-02-03T10:11:12 ***
sbatch: error: QOSMaxWallDurationPerJobLimit
sbatch: error: Batch job submission failed: Requested node configuration is not available
curl: (22) The requested URL returned error: 404
fatal: unable to access 'https://git.example.org/app.git/': The requested URL returned error: 403
Error response from daemon: manifest for base:9.9 not found: manifest unknown
ERROR: Job failed (system failure): failed to pull image "base:9.9": manifest unknown
ERROR: No matching distribution found for torhc
E: Failed to fetch http://apt.example.org/pool/main/c/cmake.deb  404  Not Found
ssh: Could not resolve hostname lgoin1: Name or service not known
ValueError: unknown job state: NODE_FAIL
INFO scheduler: request 41 status: PREEMPTED
    fs_test.go:41: Read() = stale file handle, want nil
Error: ENOSPC: System limit for number of file watchers reached
Unable to open /dev/kfd read-write: Permission denied
salloc: error: lua: You are not a member of account 'ci'
"""


@pytest.fixture(scope="module")
def signatures():
    return load_catalogue().signatures


def strongest(signatures, line):
    matching = [signature for signature in signatures if signature.matches_text(line)]
    return max(matching, key=lambda signature: signature.precedence, default=None)


@pytest.mark.parametrize("line", ORDINARY.splitlines())
def test_a_line_of_a_passing_log_is_no_failure(signatures, line):
    found = strongest(signatures, line)
    assert found is None or found.role in (SignatureRole.HARMLESS, SignatureRole.RECOVERY), found.id


@pytest.mark.parametrize("line", NO_EXCUSE.splitlines())
def test_a_fault_of_the_job_does_not_blame_the_cluster(signatures, line):
    # Without a download beside it, no line is in the transport's scope.
    local = [signature for signature in signatures if signature.scope is not Scope.TRANSPORT]
    found = strongest(local, line)
    assert found is None or not found.category.blames_cluster, found.id
