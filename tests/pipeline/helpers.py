"""Short ways to load a pipeline that is written inside a test."""

import textwrap

import pytest

from sgate.pipeline.load import parse_pipeline
from sgate.yamlfile.errors import InvalidFile

EXAMPLE = """\
name: transport
env: {LOG_LEVEL: warn}
defaults:
  partition: [gb200, gb300]
  queue_timeout: 1h
stages:
  build:
    cpus: 32
    steps:
      - {name: configure, run: ./configure, timeout: 5m}
      - make install  # a comment
    artifacts: [install/]
  gtest:
    needs: build
    matrix: {transport: [rc, dc]}
    env: {TLS: "${{ matrix.transport }}"}
    tests: {gtest: install/bin/gtest, shards: 4}
  mad:
    needs: [{job: build, into: built}]
    nodes: 2
    preflight: [ib-active, {run: ibstat}]
    sbatch: [--exclude=n1]
    services:
      server:
        run: |
          echo "café"
          exec perftest
        ready: {log: Waiting}
    steps:
      - restart: server
      - {node: 1, run: perftest}
"""


def load(text, **params):
    return parse_pipeline(textwrap.dedent(text).lstrip("\n"), "sgate.yml", params)


def jobs(text, **params):
    return {job.name: job for job in load(text, **params).jobs}


def stage(*lines):
    """The text of a pipeline whose one stage has these lines, the first of them on line 3."""
    return "stages:\n  a:\n" + "".join(f"    {line}\n" for line in lines)


def job(*lines):
    (only,) = load(stage(*lines)).jobs
    return only


def faults(text, **params):
    with pytest.raises(InvalidFile) as raised:
        load(text, **params)
    return raised.value.errors


def fault(text, **params):
    (only,) = faults(text, **params)
    return only
