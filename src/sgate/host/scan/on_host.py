"""What runs on the host that holds a log."""

from __future__ import annotations

import base64
import json
import os
import zlib
from pathlib import Path
from typing import Any, BinaryIO

from sgate.host.own_files import open_own
from sgate.host.scan.decoding import UnreadableLogError
from sgate.host.scan.excerpt import read_excerpt
from sgate.host.scan.finders import portable_finder
from sgate.host.scan.windows import Probe

# Login scripts may print into the same stream.
ANSWER_MARK = "sgate-excerpt:"


def open_log(path: str, of_attempt: bool) -> BinaryIO:
    """A job can put a link in the place of its attempt's log at any moment. A user's own link is fine."""
    return open_own(Path(path)) if of_attempt else open(path, "rb")


def answer(request: dict[str, Any]) -> None:
    probes = [Probe(*probe) for probe in request["probes"]]
    result: dict[str, Any]
    try:
        with open_log(os.path.expanduser(request["path"]), request["of_attempt"]) as file:
            result = {"excerpt": read_excerpt(file, probes, portable_finder)}
    except UnreadableLogError as error:
        result = {"problem": str(error)}
    except OSError as error:
        result = {"problem": f"cannot be read: {error.strerror}"}
    print(f"\n{ANSWER_MARK}{base64.b64encode(zlib.compress(json.dumps(result).encode())).decode()}")
