"""Real trouble excuses a failure only if the log does not set the two apart."""

import pytest

XID = "NVRM: Xid (PCI:0000:3b:00): 79, pid=7712, GPU has fallen off the bus."
KERNEL = {
    "xid": f"[ 1204.551201] {XID}",
    "memory": "[ 1204.551201] EDAC MC1: 1 UE memory read error on CPU_SrcID#0",
    "disk": "[ 1204.551201] blk_update_request: I/O error, dev sdb, sector 88120",
}
ECC = "CUDA error: uncorrectable ECC error encountered"
LOST = "Unable to determine the device handle for GPU0000:C1:00.0: Unknown Error"
SEGFAULT = "t.sh: line 3: 4102 Segmentation fault      (core dumped) ./unit"
SRUN = "srun: error: gpu04: task 0: Segmentation fault (core dumped)"
MAKE = "make: *** [Makefile:3: test] Segmentation fault (core dumped)"
FAULTS = [SEGFAULT, SRUN, MAKE, "RuntimeError: the sum is 3"]
WATCHDOG = "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=8, OpType=ALLREDUCE)"
PREEMPTED = "slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2026-01-01T10:00:00 DUE TO PREEMPTION ***"


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("record", KERNEL)
def test_a_kernel_record_from_before_new_work_or_of_unknown_age(check, record, fault):
    check("code", f"{KERNEL[record]}\n+ ./unit\n{fault} <<")
    check("code", f"{fault} <<\n+ dmesg\n{KERNEL[record]}")


@pytest.mark.parametrize(
    ("category", "failure"),
    [
        ("config", "ModuleNotFoundError: No module named 'einops'"),
        ("memory", "RuntimeError: CUDA out of memory. Tried to allocate 9.00 GiB"),
        ("code", "RuntimeError: CUDA error: an illegal memory access was encountered"),
        ("code", "halo: ERROR cell 4 is 0"),
        ("node", "RuntimeError: CUDA error: unspecified launch failure"),
        ("node", f"{WATCHDOG}\nAborted (core dumped)"),
        ("node", "Signal: Segmentation fault (11)\n[ 1] /usr/lib64/libcuda.so.1(cuInit+0x91)"),
    ],
)
def test_an_earlier_xid_explains_only_a_failure_of_the_gpu(check, category, failure):
    check(category, f"{KERNEL['xid']}\n+ ./train\n{failure}")


@pytest.mark.parametrize(
    ("failure", "record"),
    [
        (SEGFAULT.replace("4102", "7712"), "xid"),
        ("Bus error (core dumped)", "memory"),
        ("RuntimeError: cannot read the mesh", "disk"),
    ],
)
def test_a_later_record_counts_if_it_has_the_process_or_the_subject(check, failure, record):
    check("node", f"{failure}\n+ dmesg\n{KERNEL[record]} <<")


def test_the_runners_own_xids_are_the_jobs(check, stamped):
    check("node", stamped((0, f"[test] {SEGFAULT}"), (1, f"[diagnostics] {KERNEL['xid']} <<")), step="test")


@pytest.mark.parametrize("trouble", [ECC, LOST, "OSError: [Errno 116] Stale file handle: '/nfs/a'"])
def test_work_that_is_counted_or_timed_shows_survival(check, trouble):
    check("code", f"{trouble}\nparsed 100 rows\nparsed 200 rows\n{SEGFAULT} <<")
    timed = "10:00:00 {}\n10:{m}:01 mesh refined\n10:{m}:02 halo packed\n10:{m}:03 " + SEGFAULT
    check("code", timed.format(trouble, m="20"))


def test_output_within_seconds_does_not_show_survival(check):
    check("node", f"10:00:00 {ECC} <<\n10:00:01 mesh refined\n10:00:02 halo packed\n10:00:03 {SEGFAULT}")


@pytest.mark.parametrize(("category", "minute"), [("timeout", "50"), ("node", "00")])
def test_an_xid_explains_a_time_limit_only_if_work_soon_stopped(check, category, minute):
    steps = "".join(f"2026-03-04T10:{minute}:0{step} step {step} loss 2.0\n" for step in (1, 2))
    limit = "slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2026-03-04T10:51:00 DUE TO TIME LIMIT ***"
    check(category, f"2026-03-04T10:00:00 {XID}\n{steps}{limit}")


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "report",
    [
        LOST,
        "Failed to initialize NVML: Unknown Error",
        "    Remapping Failure Occurred : Yes",
        "monitor: GPU 3 has 2 uncorrectable ECC errors",
        "rm: cannot remove 'a': Stale file handle",
    ],
)
def test_a_monitors_report_does_not_excuse_a_crash(check, report, fault):
    check("code", f"{report}\n{fault} <<")


def test_a_crash_known_only_from_the_exit_code_is_not_excused(check):
    check("code", f"{LOST}\nsolving", exit_code=139)
    check("node", f"{LOST}\nsolving", exit_code=1)


@pytest.mark.parametrize(
    "crash",
    [
        SRUN,
        "[gpu04:41:0:41] Caught signal 11 (Segmentation fault: address not mapped to object)",
        "mpirun noticed that process rank 3 with PID 9 on node gpu04 exited on signal 11",
        "Mar  4 10:02:44 gpu04 kernel: unit[88]: segfault at 10 ip 000055aa sp 00007ffc error 4",
    ],
)
def test_trouble_on_another_host(check, crash):
    check("code", f"gpu17: {XID}\n{crash} <<")
    check("node", f"gpu04: {XID} <<\n{crash}")


@pytest.mark.parametrize(
    "log",
    [
        f"gpu17: {XID}\n{WATCHDOG}\n{SRUN}",
        f"gpu17: {ECC}\n{SRUN}\nsrun: error: gpu17: task 9: Exited with exit code 1",
        f"gpu3: {ECC}\n{SRUN}",
    ],
    ids=["its peer waits", "it failed too", "a device and no host"],
)
def test_another_name_does_not_always_set_them_apart(check, log):
    check("node", log)


def test_a_host_outside_the_allocation_is_never_blamed(check):
    log = f"cn17: {XID}\nRuntimeError: CUDA error: unspecified launch failure"
    check("code", log, nodes=("cn04",))
    check("node", log, nodes=("cn04", "cn17"))


def test_one_branch_does_not_excuse_another(check):
    check("code", f"[gpu] {ECC}\n[cpu] {SEGFAULT} <<\nFailed in branch gpu\nFailed in branch cpu")


def test_a_preemption_explains_the_stop_but_not_a_crash_after_new_work(check):
    worked = f"{PREEMPTED}\nstep 7 loss 1.9\n"
    check("capacity", f"{worked}RuntimeError: DataLoader worker (pid 4) is killed by signal: Terminated.")
    check("capacity", f"{worked}srun: error: n1: task 0: Aborted (core dumped)")
    check("code", f"{worked}{SRUN} <<")


@pytest.mark.parametrize(
    ("category", "asserted", "error"),
    [
        ("node", "torch.cuda.is_available()", "AssertionError"),
        ("node", "n == 8, why", "AssertionError: expected 8 GPUs, found 7"),
        ("code", "not torch.cuda.is_available()", "AssertionError"),
        ("code", "len(vocab) == 9", "AssertionError"),
    ],
)
def test_a_lost_gpu_explains_the_programs_check_for_it(check, category, asserted, error):
    frame = f'Traceback (most recent call last):\n  File "a.py", line 2, in <module>\n    assert {asserted}'
    check(category, f"{LOST}\n+ python a.py\n{frame}\n{error}")


@pytest.mark.timeout(30)
def test_long_words_that_look_like_hosts_take_no_time(check):
    check("node", "\n".join([f"{ECC} <<", *["[" + "n1" * 900] * 20, SEGFAULT]))
