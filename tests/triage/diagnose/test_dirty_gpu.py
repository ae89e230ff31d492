import pytest


def out_of_memory(own_gib, others=1):
    held = "".join(
        f"Process {pid} has {(79 - own_gib) / others:.2f} GiB memory in use. " for pid in range(others)
    )
    return (
        "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 1.00 GiB. GPU 0 has a total capacity "
        f"of 79.15 GiB of which 12.00 MiB is free. {held}Including non-PyTorch memory, this process has "
        f"{own_gib:.2f} GiB memory in use."
    )


def test_a_gpu_that_others_hold_at_start_up_is_a_dirty_node(check):
    assert check("node", f"loading the model\n{out_of_memory(1)} <<").kind == "dirty-gpu"


def test_a_gpu_that_was_full_before_the_program_started_is_a_dirty_node(check):
    verdict = check(
        "node", "| 78120MiB / 81559MiB | 0% |\n+ ./fit\nRuntimeError: CUDA error: out of memory <<"
    )
    assert verdict.evidence[1].line == 1


@pytest.mark.parametrize(
    "log",
    [
        f"loading the model\n{out_of_memory(70)}",
        f"step 12 loss 0.4\n{out_of_memory(1)}",
        f"| 4MiB / 81559MiB | 0% |\n{out_of_memory(1)}",
        f"[rank1]: {out_of_memory(1)}",
        out_of_memory(3, others=7),
        out_of_memory(9),
    ],
    ids=["its own", "at work", "was empty", "wrong device", "its own ranks", "well begun"],
)
def test_otherwise_the_job_filled_it(check, log):
    check("memory", log)


@pytest.mark.parametrize(
    ("category", "reading"),
    [
        ("node", "memory.used [MiB], memory.total [MiB]\n80000 MiB, 81559 MiB"),
        ("node", "name, memory.total [MiB], memory.free [MiB]\nH100, 81559 MiB, 300 MiB"),
        (
            "node",
            "+ nvidia-smi --query-gpu=memory.free,memory.used --format=csv,noheader,nounits\n300, 80000",
        ),
        ("memory", "name, memory.total [MiB], memory.free [MiB]\nH100, 81559 MiB, 81000 MiB"),
        ("memory", "memory.free [MiB], memory.total [MiB]\n81000 MiB, 81559 MiB"),
        ("memory", "memory.total [MiB], memory.used [MiB]\n81559 MiB, 4 MiB"),
        ("memory", "81000 MiB, 81559 MiB"),
        ("memory", "free on GPU 0: 81000 MiB / 81559 MiB"),
    ],
)
def test_a_size_is_read_by_its_heading(check, category, reading):
    check(category, f"{reading}\nRuntimeError: CUDA error: out of memory")


def test_a_gpu_that_the_program_itself_holds_is_not_dirty(check):
    check("memory", f"| 78120MiB / 81559MiB | 0% |\n{out_of_memory(70)}")
