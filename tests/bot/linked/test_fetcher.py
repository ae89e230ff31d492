"""Fetching a commit's submodules and Git LFS files, from a real Gitea with the real git-lfs."""

import os
import shutil
import time

import pytest

from sgate.bot.linked.fetcher import Fetcher
from sgate.bot.linked.terms import Terms
from sgate.bot.requests.fetch import CannotFetch
from sgate.forge.api import open_forge
from sgate.model.site import AppSettings, RepoSettings
from sgate.source.git import Repository
from sgate.source.linked.content import HostDown, LinkedError
from sgate.source.linked.write import write_files
from tests.bot.linked.commits import ATTRIBUTES, History, Sub, pointer
from tests.source.repos import files_in
from tests.support.forges import git
from tests.support.loopback import Loopback

pytestmark = pytest.mark.slow


class Bot:
    """Checks commits of `hosted.home` out. Its token may read every repository."""

    def __init__(self, folder, forge, name):
        self.cache, self.forge, self._folder, self._name = folder / "cache", forge, folder, name
        self.checkouts = 0

    def check_out(self, files, base=None, listed=(), outsider=False):
        self.checkouts += 1
        self.history = History(root := self._folder / str(self.checkouts))
        start = self.history.commit(base or {})
        self._repository = Repository(root, root / ".git")
        Terms(start, outsiders_limit_mb=2 if outsider else None).save(self._repository)
        self._fetcher = Fetcher(self.cache, self.forge, self._name, listed)
        return self.move_to(files, start)

    def move_to(self, files, parent=None):
        linked = self._fetcher.fetch(self._repository, self.history.commit(files, parent))
        write_files(linked, self._repository.top)
        return self._repository.top


@pytest.fixture
def bot(hosted, gitea, tmp_path, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", gitea.token("bot"))
    forge = open_forge(RepoSettings(hosted.home.name, "gitea", gitea.api_url, "FORGE_TOKEN"))
    yield Bot(tmp_path, forge, hosted.home.name)
    forge.close()


@pytest.fixture
def elsewhere(gitea):
    """Another host, which has what Gitea has. Below /moved it redirects there, and when `down` it fails."""

    def answer(request):
        address = f"{gitea.url}{request.path.removeprefix('/moved')}?{request.query_text}"
        if host.down or request.path.startswith("/moved"):
            return 503 if host.down else 302, {"Location": address}, b""
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        reply = gitea.http.request(request.method, address, headers=headers, content=request.content)
        return reply.status_code, {"Content-Type": reply.headers["content-type"]}, reply.content

    with Loopback(answer) as host:
        host.down = False
        yield host


def has(folder, commit):
    return commit in git(folder, "cat-file", "--batch-all-objects", "--batch-check")


def test_submodules_are_filled_as_their_entries_say_and_emptied_for_the_next_commit(bot, hosted, gitea):
    public, private = hosted.public, hosted.private
    root = bot.check_out(
        {
            **ATTRIBUTES,
            "data.bin": hosted.home.upload("data\n"),
            "example.txt": pointer("no attribute").text,
            "lib": Sub(f"../{public.short}.git", hosted.new),
            "flat": Sub(public.url, hosted.old, "shallow = true"),
            "optional": Sub("../nowhere", "1" * 40, "update = none"),
            "deps/secret": Sub(f"git@127.0.0.1:{private.name.upper()}", hosted.tip),
        },
        listed=[private.name.title()],
    )
    texts = {path: (root / path).read_text() for path in files_in(root) if "/." not in f"/{path}"}
    assert texts == {
        "data.bin": "data\n",
        "deps/secret/weights.bin": "private weights\n",
        "example.txt": pointer("no attribute").text,
        "flat/test_it.sh": "true\n",
        "lib/nested/test_it.sh": "true\n",
        "lib/test_it.sh": "false\n",
    }
    assert git(root, "status", "--short") == ""
    assert [git(root / at, "rev-list", "--count", "HEAD") for at in ("flat", "lib/nested")] == ["1", "2"]
    assert [git(root / at, "tag").split() for at in ("lib", "lib/nested")] == [["v1", "v2"], ["v1"]]
    secrets = (gitea.token("bot").encode(), bot.forge.git_authorization().split()[1].encode())
    files = [path for path in root.parent.rglob("*") if path.is_file()]
    assert not [path for path in files if any(secret in path.read_bytes() for secret in secrets)]

    bot.move_to({"lib": Sub(public.url, hosted.old), "data.bin": "plain\n"})
    assert files_in(root) == [".gitmodules", "data.bin", "lib/test_it.sh"]
    assert ((root / "data.bin").read_text(), git(root, "status", "--short")) == ("plain\n", "")


def test_a_private_repository_is_read_only_if_listed_and_never_for_an_outsider(
    bot, hosted, gitea, elsewhere, tmp_path, monkeypatch
):
    private = hosted.private
    files = {"secret": Sub(private.url, hosted.tip)}
    bot.check_out(files, listed=[private.name])  # so that the cache has it

    # The account that runs the server has every other way to log in.
    (home := tmp_path / "home").mkdir()
    token, header = gitea.token("bot"), f"Authorization: {bot.forge.git_authorization()}"
    (home / ".netrc").write_text(f"machine 127.0.0.1 login bot password {token}\n")
    (home / "askpass").write_text(f"#!/bin/sh\necho {token}\n")
    (home / "askpass").chmod(0o755)
    (home / ".gitconfig").write_text(
        f'[credential]\nhelper = "!echo username=bot; echo password={token} #"\n'
        f'[url "{private.dir}"]\ninsteadOf = {private.url}\n'
    )
    ambient = {"HOME": home, "GIT_CONFIG_GLOBAL": home / ".gitconfig", "GIT_ASKPASS": home / "askpass"}
    ambient |= {"GIT_CONFIG_COUNT": 1, "GIT_CONFIG_KEY_0": "http.extraHeader", "GIT_CONFIG_VALUE_0": header}
    for name, value in ambient.items():
        monkeypatch.setenv(name, str(value))

    with pytest.raises(LinkedError, match=f"submodule secret comes from {private.name}.*`submodules`"):
        bot.check_out(files, base=files, listed=[hosted.public.name])
    with pytest.raises(LinkedError, match="is private, and an outsider's job"):
        bot.check_out(files, base=files, listed=[private.name], outsider=True)
    for url in (f"{elsewhere.url}/{private.name}", f"{elsewhere.url}/moved/{private.name}"):
        with pytest.raises(LinkedError, match="logs in only at its own forge"):
            bot.check_out({"secret": Sub(url, hosted.tip)}, listed=[private.name])
    assert elsewhere.requests
    assert not [each for each in elsewhere.requests if "authorization" in each.headers]
    # Nor does naming its commit or its file in a repository that may be read find them in the cache.
    with pytest.raises(LinkedError, match=f"{hosted.public.name} does not have"):
        bot.check_out({"secret": Sub(hosted.public.url, hosted.tip)})
    with pytest.raises(LinkedError, match=r"a\.bin cannot be had.*git lfs push"):
        bot.check_out({**ATTRIBUTES, "a.bin": pointer("private weights\n").text})


def test_an_outsider_makes_the_server_call_only_what_the_base_names(bot, hosted, elsewhere):
    url = f"{elsewhere.url}/{hosted.public.name}"
    files = {"lib": Sub(url, hosted.old)}
    with pytest.raises(LinkedError, match="which the base branch does not name"):
        bot.check_out(files, base={"lib": Sub(f"{url}-other", hosted.old)}, outsider=True)
    assert not elsewhere.requests
    moved = {"lib": Sub(f"{url}.git", hosted.old)}
    root = bot.check_out(moved, base={"lib": Sub(url, hosted.new)}, outsider=True)
    assert (root / "lib/test_it.sh").read_text() == "true\n"

    elsewhere.requests.clear()
    bot.check_out(files)
    assert not [each for each in elsewhere.requests if b"command=fetch" in each.content]
    elsewhere.down = True
    assert (bot.check_out(files) / "lib/test_it.sh").exists()
    with pytest.raises(HostDown, match=r"submodule lib cannot be fetched.*503"):
        bot.check_out({"lib": Sub(url, hosted.proposed)})


def test_a_commit_on_no_branch_reaches_no_other_checkout_and_counts_for_an_outsider(bot, hosted):
    url = hosted.public.url
    base, files = {"lib": Sub(url, hosted.old)}, {"lib": Sub(url, hosted.proposed)}
    assert has(bot.check_out(files, base) / "lib", hosted.proposed)
    assert not has(bot.check_out(base) / "lib", hosted.proposed)
    assert (bot.check_out({**files, "new": ""}, files, outsider=True) / "lib/large").exists()
    for start in (base, {}):
        with pytest.raises(LinkedError, match=r"submodule lib takes.*past 2 MiB.*outsiders_max_size"):
            bot.check_out(files, start, outsider=True)


def test_a_commit_that_was_pushed_away_is_not_taken_from_the_cache(bot, hosted, tmp_path):
    history = History(tmp_path / "served")
    gone, kept = history.commit({"a": "gone"}), history.commit({"a": "kept"})

    def answer(request):  # as plain files, which is git's dumb protocol
        file = history.dir / ".git" / request.path.removeprefix("/lib/")
        return (200, {}, file.read_bytes()) if file.is_file() else (404, {}, b"")

    def publish(commit):
        git(history.dir, "update-ref", "refs/heads/latest", commit)
        git(history.dir, "update-server-info")

    with Loopback(answer) as host:
        files = {"lib": Sub(f"{host.url}/lib", gone, "shallow = true")}
        publish(gone)
        assert (bot.check_out(files) / "lib/a").read_text() == "gone"
        publish(kept)
        (history.dir / ".git/objects" / gone[:2] / gone[2:]).unlink()
        with pytest.raises(LinkedError, match=f"is at commit {gone}, which .* does not have"):
            bot.check_out(files)


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"lib": Sub(None, "1" * 40)}, "submodule lib has no entry.*git rm --cached"),
        ({"lib": Sub("/srv/lib", "1" * 40)}, "submodule lib has a URL that names no repository on a server"),
        ({**ATTRIBUTES, "a.bin": pointer("a").text.replace("size", "<<<")}, "a.bin: .* pointer is broken"),
        ({**ATTRIBUTES, **dict.fromkeys(["a.bin", "b.bin", "c.bin"], pointer("a" * 2**20).text)}, "2 MiB"),
    ],
)
def test_what_cannot_be_had_is_refused_with_the_cure(bot, files, said):
    with pytest.raises(LinkedError, match=said):
        bot.check_out(files, outsider=True)


def test_lfs_files_come_from_the_forge_alone_are_checked_and_are_kept(
    bot, hosted, elsewhere, tmp_path, monkeypatch
):
    config = f"[lfs]\nurl = {elsewhere.url}/{hosted.home.name}.git/info/lfs\nfetchexclude = *\n"
    files = {**ATTRIBUTES, ".lfsconfig": config, "a.bin": hosted.home.upload("checked\n")}
    assert (bot.check_out(files) / "a.bin").read_text() == "checked\n"
    assert not elsewhere.requests

    [kept] = bot.cache.rglob(pointer("checked\n").digest)
    kept.write_text("damaged\n")
    with pytest.raises(LinkedError, match=f"is damaged. Delete {kept}"):
        bot.check_out(files)
    os.utime(kept, (0, time.time() - 31 * 24 * 3600))
    assert (bot.check_out(files) / "a.bin").read_text() == "checked\n"

    (programs := tmp_path / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(programs))
    assert (bot.check_out(files) / "a.bin").read_text() == "checked\n"
    with pytest.raises(LinkedError, match=r"b\.bin cannot be had. sgate's server lacks git-lfs"):
        bot.check_out({**files, "b.bin": pointer("other").text})


def test_an_outage_of_the_forge_is_no_fault_of_the_commit(bot, hosted, elsewhere, monkeypatch):
    monkeypatch.setattr(bot.forge, "git_url", lambda repo=hosted.home.name: f"{elsewhere.url}/{repo}.git")
    elsewhere.down = True
    for files in (
        {"lib": Sub(f"../{hosted.public.short}", hosted.old)},
        {**ATTRIBUTES, "a.bin": pointer("a").text},
    ):
        with pytest.raises(CannotFetch):
            bot.check_out(files)


def test_a_github_app_reads_a_listed_repository_only_where_it_is_installed(github, tmp_path):
    home, private = (github.repository({"README": name}, private=True) for name in ("home", "private"))
    app = AppSettings(str(github.app_id), github.app_key_file())
    files = {"lib": Sub(f"../../{private.name}", private.tip())}
    private.has_app = False
    bot = Bot(
        tmp_path, forge := open_forge(RepoSettings(home.name, "github", github.api_url, app=app)), home.name
    )
    with pytest.raises(LinkedError, match="give the bot's account or App access"):
        bot.check_out(files, listed=[private.name])
    private.has_app = True
    assert (bot.check_out(files, listed=[private.name]) / "lib/README").read_text() == "private"
    forge.close()
