import pytest


@pytest.fixture(autouse=True)
def _no_modules(monkeypatch):
    monkeypatch.delenv("LOADEDMODULES", raising=False)
    monkeypatch.delenv("MODULEPATH", raising=False)
