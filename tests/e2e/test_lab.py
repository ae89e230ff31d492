"""The lab is as much like a site as the other tests take it to be, and sgate works there."""

from tests.support.machine import USER


def test_sgate_and_its_jobs_have_an_ordinary_account_and_no_slurm_in_usr_bin(on_lab):
    stranger = on_lab.lab.run("sbatch", "--parsable", "--wrap=sleep 600")
    on_lab.pipeline("""
        stages:
          look:
            run: |
              { id -un; PATH=/usr/bin:/bin command -v srun || echo none; squeue -h -o %u; } > "$MARKS/seen"
              ! scontrol update nodename=n4 state=drain reason=test
    """)
    on_lab.run()
    assert on_lab.mark("seen") == [USER, "none", USER]
    assert on_lab.lab.queue() == [stranger]


def test_a_site_that_hides_its_nodes_and_partitions_runs_jobs_and_refuses_what_cannot_run(on_slurm):
    on_slurm.pipeline("""
        fail_fast: false
        stages:
          pair:
            partition: gpu-b
            nodes: 2
            gpus: 1
            steps: [{ranks: per-node, run: 'echo $SGATE_NODE >> "$MARKS/ran"'}]
          large: {gpus: 3, run: "true"}
    """)
    with on_slurm.lab.hiding_nodes():
        assert on_slurm.lab.run_as_user("sinfo", check=False) == ""
        run = on_slurm.run(expect=1)
    assert (run.states()["pair"], run.category("large")) == ("passed", "config")
    assert sorted(on_slurm.mark("ran")) == ["n3", "n4"]
