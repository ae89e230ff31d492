import json

import pytest

from tests.lint.helpers import brief, lint

pytestmark = pytest.mark.usefixtures("without_shellcheck")


def found(script, files=None, **stage):
    steps = script if isinstance(script, list) else [script]
    findings = lint(json.dumps({"stages": {"a": {"steps": steps, **stage}}}), files=files)
    return [f"{each.severity.value} {each.rule}" for each in findings]


@pytest.mark.parametrize(
    "script",
    [
        'X=a; cd "$X"',
        'export X; declare -a Y; rm "$X" "${Y[0]}"',
        'f() { local X=1; cd "$X"; }; f',
        'while read -r X Y; do rm "$X" "$Y"; done < list',
        'for X in a b; do rm "$X"; done; for ((i=0; i<2; i++)); do cd "$i"; done',
        'mapfile -t X < f; printf -v Y %s a; getopts a Z; ((N = 1)); rm "${X[@]}" "$Y" "$Z" "$N" "$OPTARG"',
        'cd "${X:-.}"; rm -rf "${Y:?}"/*; : "${Z:=a}"; cd "$Z" "$Y"',
        'if [ -n "$X" ]; then cd "$X"; fi; [[ -v Y ]] && rm "$Y"; test -z "$Z" || cd "$Z"',
        'case "$X" in a) cd "$X";; esac',
        'cd "$HOME" "$SLURM_SUBMIT_DIR" "$SGATE_WORKSPACE" "$TMPDIR" "$SCRATCH" "$1" "$_" "$SGATE_ADDR_0"',
        'module load hpcx; cd "$BENCH_DIR"',
        '. /opt/setup.sh; cd "$X"',
        'eval "$(conda shell.bash hook)"; cd "$X"',
        'export $(cat .env); cd "$X"',
        "echo '$X' \\$Y; awk '{print $NF}' f # cd $Z",
        "cat <<'END' > f\ncd $X\nEND",
        'cc $CFLAGS -o a a.c; echo "$LD_LIBRARY_PATH"; "$CUDA_HOME"/bin/nvcc',
        "a | b | c\nrc=$?\n[ $rc -eq 1 ] &&\n  b\nexit $rc",
        'exec {fd}>f; echo "$fd"',
        "echo sudo; command -v sudo; chmod 777 /dev/shm/a build; echo > /dev/null; cat /sys/a; sysctl -n a.b",
        "nvidia-smi -L; modprobe -n a; systemctl --user start a; apt-get download a; tee /dev/stderr < f",
        'make -j"$(nproc)"; make -j "$SGATE_CPUS"; make -j2; make -j -l 4; tar -j -x; echo make -j32',
        "CUDA_VISIBLE_DEVICES= ./a; CUDA_VISIBLE_DEVICES=-1 ./a; echo CUDA_VISIBLE_DEVICES=0",
        'docker run --gpus all a; docker run --gpus 2 a; docker run --gpus "device=$CUDA_VISIBLE_DEVICES" a',
        "mpirun -n 4 ./a; ./a & ./b",
        "make -j4; make -fj32; ./bench.sh -j 32",
        "srun bash -c 'make -j32'; docker run a sh -c 'sudo make -j32'",
        "find /dev/infiniband -exec ls -l {} +; find build -exec chmod +x {} +; find /sys -exec",
        "for g in ${CUDA_VISIBLE_DEVICES//,/ }; do CUDA_VISIBLE_DEVICES=$g ./a; done",
        'for j; do make -j"$j"; done',
        'TOKEN=$(cat f); docker login -p "$TOKEN" r; curl -H "Authorization: Bearer $TOKEN" "https://a:$TOKEN@h"',
        "git checkout 4f1c9e07ab4f1c9e07ab4f1c9e07ab4f1c9e07ab; MAX_TOKENS=123456 PAD_TOKEN=abc123 ./a",
    ],
)
def test_sound_shell_is_left_alone(script):
    assert found(script) == []


@pytest.mark.parametrize(
    ("script", "finding"),
    [
        ("cd $X", "error undefined-variable"),
        ('if true; then time rm -rf "${X}/build"; fi', "error undefined-variable"),
        ('echo "$(cd "${X%/}")"', "error undefined-variable"),
        ('eval "./configure -a"; cd "$X"', "error undefined-variable"),
        ('read -r A <<< "$X"', "warning undefined-variable"),
        ("cat <<END\n$X\nEND\necho $X", "warning undefined-variable"),
        ('module load a; echo "$SGATE_CPU"', "warning undefined-variable"),
        ('echo "$SGATE_IB_LID"', "warning undefined-variable"),
        ("a | b | c # note\nsudo x\ny > f", "warning host-change"),
        ("sudo -n true", "warning host-change"),
        ("ls /dev/ib* | xargs -n 1 sudo chmod a+rw", "warning host-change"),
        ('D=/dev/infiniband; chmod 666 "$D"/umad*', "warning host-change"),
        ("echo 1 > /proc/sys/vm/drop_caches", "warning host-change"),
        ("nvidia-smi -pm 1", "warning host-change"),
        ("N=32; nice -n 5 make -j $N", "warning parallel-jobs"),
        ("cmake --build b --parallel 16", "warning parallel-jobs"),
        ("python3 -m pytest -n8", "warning parallel-jobs"),
        ("make -skj32", "warning parallel-jobs"),
        ("contrib/build.sh -j 32", "warning parallel-jobs"),
        ('bash -lc "cd $PWD && make -j32"', "warning parallel-jobs"),
        ("sh -c 'chmod 666 /dev/kfd'", "warning host-change"),
        ("find /dev/infiniband -name 'umad*' -exec chmod 666 {} +", "warning host-change"),
        ("for i in 0 1; do CUDA_VISIBLE_DEVICES=$i ./a; done", "warning device-index"),
        ("for i in {0..3}; do CUDA_VISIBLE_DEVICES=$i ./a; done", "warning device-index"),
        ("for i in $(seq 0 3); do export HIP_VISIBLE_DEVICES=$i; done", "warning device-index"),
        ("make -j all", "warning parallel-jobs"),
        ('make -j"$(nproc --all)"', "warning parallel-jobs"),
        ("export MAKEFLAGS='-k -j16'", "warning parallel-jobs"),
        ("mpirun -x ROCR_VISIBLE_DEVICES=0,1 ./a", "warning device-index"),
        ('export "CUDA_VISIBLE_DEVICES=1"', "warning device-index"),
        ("docker run --gpus device=0 a", "warning device-index"),
        ("""docker run --rm --gpus '"device=0,1"' a train --gpus 2""", "warning device-index"),
        (r'N=1; srun podman run --gpus="\"device=$N\"" a', "warning device-index"),
        ("docker login -u ci -p Xk29fjLq83mZ registry", "error plain-secret"),
        ("git clone https://ci:hunter22@example.org/a", "error plain-secret"),
        ("DB_PASSWORD=hunter22 ./a", "warning plain-secret"),
        ("podman push --creds ci:Xk29fjLq83mZ app", "error plain-secret"),
        ("skopeo copy --src-creds=ci:hunter22 --dest-creds=ci:$HOME a b", "warning plain-secret"),
        ("curl -u ci:Xk29fjLq83mZ example.org", "error plain-secret"),
        ("./deploy --secret Xk29fjLq83mZ", "error plain-secret"),
        ("./deploy --secret 7c1e94b0-52ad-4f63-8d07-e3b95a16c2f8", "error plain-secret"),
    ],
)
def test_faulty_shell_is_found(script, finding):
    assert found(script) == [finding]


@pytest.mark.parametrize(
    "script",
    [
        "docker build --secret id=netrc,src=/run/netrc2 .",
        "buildah build --secret=type=env,id=key1 .",
        "podman run --secret wheel_index_2,type=env app",
        "podman run --secret license app",
        "gcloud secrets versions access 3 --secret=release-signing-2025",
        "BUILD_SECRET=id=netrc,src=netrc ./build",
        "IMAGE_PULL_SECRET=regcred ./deploy",
        'podman push --creds "ci:$(cat key)" app',
    ],
)
def test_a_secrets_name_or_place_is_no_secret(script):
    assert found(script) == []


@pytest.mark.parametrize(
    ("writer", "defines"),
    [
        ('echo "X=$(pwd)" >> "$SGATE_OUTPUT"', True),
        ("printf 'A=1\\nX=2\\n' | tee -a $SGATE_OUTPUT", True),
        ('{ echo A=1; echo X=2; } >> "$SGATE_OUTPUT"', True),
        ('cat >> "$SGATE_OUTPUT" <<END\nX=1\nEND', True),
        ('for k in X; do echo "$k=1" >> "$SGATE_OUTPUT"; done', True),
        ('A=1 ./probe >> "$SGATE_OUTPUT"', True),
        ('{ echo A=1; ./probe; } >> "$SGATE_OUTPUT"', True),
        ('cat vars >> "$SGATE_OUTPUT"', True),
        ('put() { echo "$1" >> "$SGATE_OUTPUT"; }; put X=1', True),
        ("bash ci/writes.sh", True),
        ("python ci/writes.py", True),
        ('make; echo "Y=$(./probe)" >> "$SGATE_OUTPUT"', False),
        ('make && echo Y=1 >> "$SGATE_OUTPUT"', False),
        ('./probe | tee -a "$SGATE_OUTPUT"', True),
        ("ci/quiet.sh", False),
        ("ci/loops.sh", True),
        ("export X=1", False),
    ],
)
def test_outputs_of_earlier_steps_count(writer, defines):
    files = {
        "ci/writes.sh": 'echo X=1 >> "$SGATE_OUTPUT"',
        "ci/writes.py": "open(os.environ['SGATE_OUTPUT'])",
        "ci/loops.sh": "ci/loops.sh\n" * 200 + "ci/writes.sh",
        "ci/quiet.sh": "make",
    }
    assert found([writer, 'cd "$X"'], files) == ([] if defines else ["error undefined-variable"])


def test_variables_flow_forward_only_and_along_needs():
    text = """
        params: {P: ""}
        stages:
          build:
            matrix: {v: [1, 2]}
            steps: [cd "$OUT", echo OUT=a >> "$SGATE_OUTPUT"]
          test:
            needs: [{job: build-1, into: one}]
            secrets: [KEY]
            shards: 2
            preflight: [ib-active]
            env: {GONE: a}
            services: {s: {run: echo LID=$SGATE_IB_LID >> "$SGATE_OUTPUT"}}
            steps:
              - {run: cd "$OUT" "$ONE_OUT" "$LID" "$KEY" "$P" "$SGATE_SHARD" "$OWN", env: {OWN: a}}
              - {run: cd "$GONE", env: {GONE: null}}
          other: {run: cd "$OUT"}
    """
    assert brief(lint(text)) == [f"{line} error undefined-variable" for line in (5, 15, 16)]


def test_what_cannot_be_seen_gets_the_benefit_of_the_doubt():
    assert found('cd "$HPCX_DIR"; echo "$ANY"; sudo apt-get install a', image="a") == []
    assert found('rm -r "$X"/a', image="a") == ["warning undefined-variable"]
    assert found('echo "$BULD_TYPE"', image="a", env={"BUILD_TYPE": "a"}) == ["warning undefined-variable"]
    assert found(["./unseen.sh", 'echo "$X"']) == []
    assert found(["./unseen.sh", 'cd "$X"']) == ["warning undefined-variable"]
    assert found('. ci/env; cd "$A"', {"ci/env": "A=1"}) == []
    assert found('. ci/env; cd "$B"', {"ci/env": "A=1"}) == ["error undefined-variable"]


@pytest.mark.parametrize(
    "script", ["$(" * 5000 + "a" + ")" * 5000, "a $X && " * 7000 + "b"], ids=["nest", "chain"]
)
def test_a_script_too_deep_to_read_is_named_and_its_neighbours_are_read(script):
    assert found([script, "sudo a"]) == ["warning host-change", "note unread-script"]


@pytest.mark.parametrize(
    ("value", "is_mistaken"),
    [
        ("$SGATE_WORKSPACE/install", True),
        ("/opt/bin:${PATH}", True),
        ("$BASE/lib", True),
        ("-Wl,-rpath,$ORIGIN", False),
        ("^ring$", False),
        ("./check --out $HOME", False),
    ],
)
def test_env_is_not_expanded(value, is_mistaken):
    assert found("make", env={"BASE": "/opt", "A": value}) == ["warning undefined-variable"] * is_mistaken


@pytest.mark.parametrize(
    ("stage", "warns"),
    [
        ({"tests": {"pytest": "-n 4"}}, True),
        ({"tests": {"pytest": "-n auto"}}, True),
        ({"tests": {"ctest": "build -j2"}}, True),
        ({"tests": {"pytest": "."}, "env": {"PYTEST_ADDOPTS": "-q -n 4"}, "cpus": 2}, True),
        ({"tests": {"pytest": "-n 4"}, "cpus": 4}, False),
        ({"tests": {"pytest": "-n auto"}, "cpus": 2}, False),
    ],
)
def test_each_worker_of_the_tests_needs_a_cpu(stage, warns):
    assert found("make", **stage) == ["warning parallel-jobs"] * warns


def test_whole_nodes_may_use_all_that_they_have():
    assert found("CUDA_VISIBLE_DEVICES=0 make -j64", gpus="all") == []
    assert found("make -j$J", cpus=8, env={"J": "8"}) == []
    assert found("make -j$J", cpus=8, env={"J": "9"}) == ["warning parallel-jobs"]


@pytest.mark.parametrize(
    ("script", "stage", "shares"),
    [
        ("./server & ./client", {}, True),
        ("for i in 1 2; do python a.py > log & done; wait", {}, True),
        ("./client", {"services": {"s": {"run": "./server"}}}, True),
        ("true", {"tests": {"gtest": "./t", "launcher": "mpirun -np 2"}}, True),
        ("./server & wait; ./client", {}, False),
        ("etcd & ./client", {}, False),
        ("export NEURON_RT_NUM_CORES=1; ./server & ./client", {}, False),
        ("mpirun -n 2 ./a", {"nodes": 2}, False),
        ([{"run": "./a", "ranks": 2}], {}, False),
        ([{"run": "./client", "node": 1}], {"nodes": 2, "services": {"s": {"run": "./server"}}}, False),
    ],
)
def test_neuron_processes(script, stage, shares):
    assert found(script, partition="trn2", gpus=1, **stage) == ["warning neuron-cores"] * shares
