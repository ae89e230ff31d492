import pytest

from sgate.forge.addresses import repo_at

GITHUB = ["https://github.com/acme/ring.git", "git@github.com:acme/ring.git"]
GITEA = ["https://code.example.org/git/acme/ring", "ssh://git@ssh.example.org:2222/acme/ring.git", ""]


@pytest.mark.parametrize(
    ("own", "url"),
    [
        (GITHUB, "https://github.com/other/part.js"),
        (GITHUB, "https://user@GitHub.com:443/other/part.js.git/"),
        (GITHUB, "git://github.com/other/part.js.git"),
        (GITHUB, "git@github.com:other/part.js.git"),
        (GITHUB, "ssh://git@github.com/other/part.js"),
        (GITEA, "https://code.example.org/git/other/part.js.git"),
        (GITEA, "ssh://git@ssh.example.org:2222/other/part.js.git"),
    ],
)
def test_an_address_of_the_forge_names_its_repository(own, url):
    assert repo_at(url, own) == "other/part.js"


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com.example.org/other/part",
        "https://github.com@example.org/other/part",
        "https://github.com:8443/other/part",
        "https://github.com:port/other/part",
        "https://github.com/other/part/../secret",
        "https://github.com/other/..",
        "https://github.com/other/%2e%2e",
        "https://github.com/other/part?x=1",
        "https://github.com/part",
        "https://code.example.org/other/part",
        "file://github.com/other/part",
        "ext::github.com/other/part",
        "../part.git",
        "",
    ],
)
def test_any_other_address_names_none(url):
    assert repo_at(url, GITHUB + GITEA) is None
