import pytest

from sgate.cluster.slurm.inspect import inspect_job
from sgate.cluster.transport.interface import ThisHost
from sgate.host import commands
from sgate.model.errors import InputError
from tests.support.tools import wait_for


class Forgetful(ThisHost):
    """The lab, as it answers once the controller has dropped a job, minutes after its end."""

    def call(self, function, argv):
        forgotten = commands.Completed(1, stderr=b"slurm_load_jobs error: Invalid job id specified")
        return forgotten if argv[0] == "scontrol" else function(argv)


def test_old_job_is_found_through_accounting(lab, tmp_path):
    options = ("-J", "old", "--output=%x-%j.txt", "--wrap=exit 3")
    job = lab.run_as_user("sbatch", "--parsable", "--wait", *options, check=False, cwd=tmp_path)
    wait_for(lambda: "FAILED|/" in lab.run("sacct", "-nPX", "-j", job, "-o", "state,workdir"))
    facts, paths = inspect_job(Forgetful(), job)
    assert (facts.failed, facts.slurm_state, facts.exit_code, facts.nodes) == (True, "FAILED", 3, ("n1",))
    assert paths == [tmp_path / f"old-{job}.txt"]
    assert paths[0].exists()


def test_last_digit_of_a_task_in_a_file_name():
    class Newer(ThisHost):
        def call(self, function, argv):
            shown = b"JobId=9 ArrayJobId=5 ArrayTaskId=42 UserId=a(1)\n WorkDir=/w\n StdOut=%b/%A_%a.out"
            return commands.Completed(0, shown if argv[0] == "scontrol" else b"")

    assert [str(path) for path in inspect_job(Newer(), "5_42")[1]] == ["/w/2/5_42.out"]


def test_array_gives_the_log_of_the_task_that_failed(lab, tmp_path):
    script = "--wrap=test $SLURM_ARRAY_TASK_ID != 2"
    job = lab.run_as_user("sbatch", "--parsable", "--wait", "--array=1-3", script, check=False, cwd=tmp_path)
    wait_for(lambda: f"{job}_2|FAILED" in lab.run("sacct", "-nPX", "-j", job, "-o", "jobid,state"))
    facts, paths = inspect_job(ThisHost(), job)
    assert (facts.failed, paths) == (True, [tmp_path / f"slurm-{job}_2.out"])


def test_an_unknown_task_of_a_known_array_is_no_outage():
    class Unaware(ThisHost):
        def call(self, function, argv):
            return commands.Completed(1, stderr=b"Job 12_9 not found" if argv[0] == "scontrol" else b"")

    with pytest.raises(InputError, match="no record of job 12_9"):
        inspect_job(Unaware(), "12_9")
