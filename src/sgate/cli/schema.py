"""`sgate schema`: prints the JSON Schema of the pipeline file."""

from __future__ import annotations

import json


def command() -> None:
    """Print the JSON Schema of sgate.yml, for editors."""
    from sgate.pipeline.schema import pipeline_schema

    print(json.dumps(pipeline_schema(), indent=1))
