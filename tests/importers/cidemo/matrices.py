"""Job matrices, written as JSON, which is YAML too."""

import json


def matrix(*steps, **top):
    """Step N is on line N + 2, after `job` and `steps`."""
    lines = ["job: demo", "steps:", *(f"  - {json.dumps(step)}" for step in steps)]
    return "\n".join([*lines, *(f"{key}: {json.dumps(value)}" for key, value in top.items()), ""])


def slurm(operation, args, **keys):
    return {"name": operation, "shell": "action", "module": "slurmCI", "run": operation, "args": args, **keys}


def allocate(limit="01:00:00", file="job.id", args=None, **keys):
    return slurm(
        "allocation", {"partition": "gpu", "jobTimeout": limit, "jobIdFile": file, **(args or {})}, **keys
    )


def run(timeout=None, file="job.id", script="make check", args=None, **keys):
    timed = {"timeout": timeout} if timeout else {}
    return slurm("run", {"jobIdFile": file, "testScript": script, **(args or {})}, **timed, **keys)


def stop(file="job.id"):
    return slurm("stop", {"jobIdFile": file})


def shell(script, timeout=None, **keys):
    return {"name": "shell", "run": script, **({"timeout": timeout} if timeout else {}), **keys}


def images(*names, **keys):
    return [
        {"name": name, "url": f"registry.example.org/{name}:1", "arch": "x86_64", **keys} for name in names
    ]
