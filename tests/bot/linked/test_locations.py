"""Where the URL of a submodule leads."""

from types import SimpleNamespace

import pytest

from sgate.bot.linked.locations import BadUrl, Location, locate
from sgate.forge.addresses import repo_at

SITE = "https://forge.example/git"
FORGE = SimpleNamespace(
    git_url=lambda repo="acme/app": f"{SITE}/{repo}.git",
    repo_at=lambda url: repo_at(url, [f"{SITE}/acme/app.git", "git@ssh.example:acme/app.git"]),
)
HOME = Location(FORGE.git_url(), "acme/app")


@pytest.mark.parametrize(
    "url",
    [
        *("../lib", "../lib.git/", "./../lib.git", "../../acme/lib", "../../ACME/Lib.GIT"),
        *(
            f"{SITE}/acme/lib",
            "HTTP://Forge.Example/git/Acme/LIB.git",
            "https://me:pw@forge.example:443/git/acme/lib",
        ),
        *("git@ssh.example:acme/lib.git", "ssh.example:/acme/lib", "git+ssh://git@ssh.example/acme/lib"),
        *("ssh://git@forge.example:2222/acme/lib.git", "git://forge.example/acme/lib"),
    ],
)
def test_every_spelling_of_a_repository_on_the_forge_leads_to_the_forges_own_address(url):
    found = locate(url, HOME, FORGE)
    assert (found.repo, found.url.lower()) == ("acme/lib", f"{SITE}/acme/lib.git")


@pytest.mark.parametrize(
    ("url", "called"),
    [
        ("git@other.example:acme/lib.git", "https://other.example/acme/lib.git"),
        ("https://me:pw@other.example/a/b/c/", "https://other.example/a/b/c"),
        ("https://forge.example@other.example/git/acme/lib", "https://other.example/git/acme/lib"),
        ("https://forge.example:8443/git/acme/lib", "https://forge.example:8443/git/acme/lib"),
        ("https://forge.example.other.example/git/a/b", "https://forge.example.other.example/git/a/b"),
        ("../../../acme/lib", "https://forge.example/acme/lib"),
    ],
)
def test_any_other_is_no_repository_of_the_forge_and_loses_its_login(url, called):
    assert locate(url, HOME, FORGE) == Location(called)


def test_a_relative_url_starts_from_the_submodule_that_names_it():
    parent = Location("https://other.example/team/lib.git")
    assert locate("../deep.git", parent, FORGE) == Location("https://other.example/team/deep.git")


@pytest.mark.parametrize(
    "url",
    [
        *("/srv/git/lib.git", "file:///srv/git/lib.git", "file://host/srv/lib", "lib", "~/lib", "ext::true"),
        *("../lib/../../secret/x", f"{SITE}/acme/lib.git/../x", f"{SITE}/acme/lib/%2e%2e/x", "../../../../x"),
        *(f"{SITE}/acme/lib?x=", f"{SITE}/acme/lib#x", "../lib\n", "ssh://-oOption/a/b", "https://h:port/a"),
        *("--upload-pack=true", "https://other.example", "../" + "a" * 3000),
    ],
    ids=lambda url: url[:40],
)
def test_what_could_lead_anywhere_else_is_refused(url):
    with pytest.raises(BadUrl):
        locate(url, HOME, FORGE)
