import pytest

from sgate.site.load import load_site


@pytest.fixture
def site(tmp_path, monkeypatch):
    def load(text):
        (tmp_path / "site.yml").write_text(text)
        monkeypatch.setenv("SGATE_CONFIG", str(tmp_path / "site.yml"))
        return load_site()

    return load
