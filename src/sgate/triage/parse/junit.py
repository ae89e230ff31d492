"""The failed tests in a JUnit XML report."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from sgate.model.errors import InputError


def read_failed_tests(path: Path) -> list[str]:
    failed = []
    element = None
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "testcase":
                if any(child.tag in ("failure", "error") for child in element):
                    failed.append(
                        ".".join(dict.fromkeys(filter(None, map(element.get, ("classname", "name")))))
                    )
                element.clear()
    except OSError as error:
        raise InputError(f"{path}: cannot read this JUnit report: {error.strerror}") from None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{path}: not valid XML ({error}); give --junit a JUnit report") from None
    if element is None or element.tag not in ("testsuites", "testsuite"):
        raise InputError(f"{path}: not a JUnit report, which starts with <testsuites> or <testsuite>")
    return failed
