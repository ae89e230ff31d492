import json
import subprocess

import pytest
from jsonschema import Draft7Validator
from ruamel.yaml import YAML

from sgate.pipeline.load import parse_pipeline
from sgate.pipeline.schema import pipeline_schema
from sgate.yamlfile.errors import InvalidFile
from tests.lint.helpers import published_pipelines
from tests.support.project import SGATE
from tests.support.tools import ROOT

VALIDATOR = Draft7Validator(pipeline_schema())
PUBLISHED = published_pipelines()


def faults(text, version="1.2"):
    data = YAML(typ="safe", pure=True).load(f"%YAML {version}\n---\n{text}")
    return [error.message for error in VALIDATOR.iter_errors(json.loads(json.dumps(data, default=str)))]


def test_the_committed_schema_is_current():
    printed = subprocess.run([SGATE, "schema"], capture_output=True, text=True, check=True).stdout
    assert printed == (ROOT / "sgate.schema.json").read_text(), "run: sgate schema > sgate.schema.json"
    Draft7Validator.check_schema(json.loads(printed))


@pytest.mark.parametrize("where", PUBLISHED)
def test_it_accepts_the_manual_and_the_examples(where):
    assert faults(PUBLISHED[where]) == []


@pytest.mark.parametrize("version", ["1.1", "1.2"])
@pytest.mark.parametrize(
    "keys",
    [
        "run: true, time: 90, memory: 1.5G, exclusive: yes, gpus: ALL, partition: 7, when: Manual, qos: null",
        "run: a, time: 2:45:00, queue_timeout: 1-00:00:00, silence_timeout: 1h 30m, experiments: 30m",
        "run: a, env: {A: 1.10, B: no, C: null}, ulimits: {memlock: -1, core: unlimited}, x-free: [1]",
        "run: a, matrix: {n: [1, 2], v: 3.10, exclude: {n: 1}, include: [{n: 3}]}, nodes: '${{ matrix.n }}'",
        "steps: [a, {run: b, ranks: 2}, {restart: s}], services: {s: {run: a, ready: {port: $PORT}}}",
        "steps: a, preflight: [gpu-idle, {run: a}], mounts: /a, needs: []",
        "tests: {pytest: null, list: a.txt, shards: '2'}",
    ],
)
def test_it_accepts_what_sgate_does(keys, version):
    text = f"stages: {{x-base: 1, a: {{{keys}}}}}"
    assert parse_pipeline(text, "sgate.yml").jobs
    assert faults(text, version) == []


@pytest.mark.parametrize(
    "text",
    [
        "name: a",
        "stage: {a: {run: a}}",
        "stages: {a: {run: a, gpu: 1}}",
        "stages: {a: {run: a}}\ndefaults: {partitions: a}",
        "stages: {a: {steps: [{run: a, timout: 1m}]}}",
        "stages: {a: {tests: {pytset: a}}}",
        "stages: {a: {run: a, services: {s: {node: 0}}}}",
        "stages: {a: {run: a, time: 2 hours}}",
        "stages: {a: {run: a, cpus: many}}",
        "stages: {a: {run: a, nodes: 0}}",
        "stages: {a: {run: a, when: premerge}}",
        "stages: {a: {run: a, preflight: [gpu-helthy]}}",
        "stages: {a: {run: a, ulimits: {memlok: 1}}}",
        "stages: {a: {run: a, env: [A=1]}}",
    ],
)
def test_it_rejects_what_sgate_does(text):
    with pytest.raises(InvalidFile):
        parse_pipeline(text, "sgate.yml")
    assert faults(text)
