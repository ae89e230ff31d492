import subprocess
from dataclasses import replace

import pytest

from sgate.llm import client
from sgate.model.site import LlmSettings, Site
from sgate.model.verdict import Category, Confidence, Evidence, Verdict
from sgate.source.excerpts import Excerpts
from sgate.store.home import Home
from sgate.tools.llm.explain import explain_verdict
from tests.support.model import StandInModel

RING = "".join(f"int slot{number};\n" for number in range(1, 61))
ERROR = "/ci/src/ring.c:30:1: error: unknown type name 'sizet'"
VERDICT = Verdict(
    Category.CODE,
    "build",
    Confidence.HIGH,
    "It does not compile.",
    (Evidence(112, ERROR), Evidence(115, "make: *** [all] Error 2")),
    file="src/ring.c:30",
    fingerprint="f00d",
)


class Checkout:
    """On a branch that breaks line 30 of src/ring.c."""

    def __init__(self, path):
        self.path = path
        (path / "src").mkdir(parents=True)
        self.git("init", "-b", "main")
        self.commit({"src/ring.c": RING, "README.md": "A ring.\n"})
        self.git("switch", "-c", "change")
        self.head = self.commit({"src/ring.c": RING.replace("int slot30", "sizet slot30")})

    def git(self, *arguments):
        done = subprocess.run(["git", *arguments], cwd=self.path, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, files):
        for name, text in files.items():
            (self.path / name).write_text(text)
        self.git("add", ".")
        self.git("commit", "-m", "Change the ring")
        return self.git("rev-parse", "HEAD")


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path / "checkout")


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(client, "_refused", {})  # a port may come round again
    with StandInModel() as model:
        yield model


@pytest.fixture
def site(model):
    return Site(model=LlmSettings(model.url, "tiny"))


@pytest.fixture
def verdict():
    return VERDICT


@pytest.fixture
def explain(site):
    """Keywords change the verdict."""

    def explain(checkout=None, site=site, **changes):
        code = checkout and Excerpts(checkout.path, "main")
        return explain_verdict(site, Home.find(), replace(VERDICT, **changes), code)

    return explain
