"""A real Gitea on loopback. `tests.support.github` offers the same helpers.

with Gitea() as forge:
    repo = forge.repository({"sgate.yml": "..."})
    head = repo.push("outsider", "fix", {"a.txt": "..."})
    number = repo.open_pull("outsider", "fix")
    repo.comment("maintainer", number, f"/ok to test {head}")

In each repository `maintainer` is the owner, `bot` an admin and `writer` a writer. Anyone else is made
on first use, has no rights, and pushes to a fork.
"""

import os
import pwd
import shutil
import subprocess
import tempfile
from pathlib import Path

import httpx

from tests.support.forges import Clone, git, installed
from tests.support.machine import as_root
from tests.support.tools import free_port, wait_for

_PASSWORD = "pass-7d1c04b9"
_STYLES = {
    "merge": "allow_merge_commits",
    "squash": "allow_squash_merge",
    "rebase": "allow_rebase",
    "rebase-merge": "allow_rebase_explicit",
    "fast-forward-only": "allow_fast_forward_only_merge",
}
_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {dir}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
SUCCESSFUL_TOKENS_CACHE_SIZE = 100
[webhook]
ALLOWED_HOST_LIST = loopback
[queue]
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class Gitea:
    kind = "gitea"

    def __init__(self):
        self._program = installed("gitea/bin/gitea")
        self.dir = Path(tempfile.mkdtemp(prefix="gitea-", dir="/tmp"))
        self.dir.chmod(0o711)
        (self.dir / "clones").mkdir()
        (self.dir / "clones").chmod(0o1777)  # tests on the lab have another account
        account = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
        self._account = {"env": {"PATH": "/usr/bin:/bin", "HOME": str(self.dir), "USER": account.pw_name}}
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.api_url = f"{self.url}/api/v1"
        (self.dir / "app.ini").write_text(_SETTINGS.format(user=account.pw_name, dir=self.dir, port=port))
        if os.geteuid() == 0:  # it refuses to run as root
            self._account |= {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
            for path in (self.dir, self.dir / "app.ini"):
                os.chown(path, account.pw_uid, account.pw_gid)
        self.http = httpx.Client(base_url=self.api_url, timeout=120, trust_env=False)
        self._server = None
        self._tokens = {}
        self._repositories = 0

    def __enter__(self):
        try:
            self.start()
            made = self._run(
                *("admin", "user", "create", "--admin", "--username", "root", "--password", _PASSWORD),
                *("--email", "root@example.org", "--must-change-password=false"),
            )
            assert made.wait() == 0, (self.dir / "output").read_text()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()
        shutil.rmtree(self.dir, ignore_errors=True)

    def start(self):
        """Also ends the outage that `stop` began."""
        self._server = self._run("web")
        wait_for(self._is_up, 120)

    def stop(self):
        if self._server:
            self._server.kill()
            self._server.wait()

    def token(self, login):
        if login not in self._tokens:
            user = {"username": login, "email": f"{login}@example.org", "password": _PASSWORD}
            user["must_change_password"] = False
            self.http.post("/admin/users", json=user, auth=("root", _PASSWORD)).raise_for_status()
            self._tokens[login] = self.new_token(login, "all")
        return self._tokens[login]

    def new_token(self, login, *scopes):
        wanted = {"name": os.urandom(6).hex(), "scopes": scopes}
        made = self.http.post(f"/users/{login}/tokens", json=wanted, auth=(login, _PASSWORD))
        return made.raise_for_status().json()["sha1"]

    def call(self, login, method, path, **body):
        headers = {"Authorization": f"token {self.token(login)}"}
        answer = self.http.request(method, path, headers=headers, json=body or None)
        assert answer.is_success, f"{method} {path}: {answer.status_code} {answer.text}"
        return answer.json() if answer.content else None

    def repository(self, files, private=False):
        self._repositories += 1
        return Repository(self, f"project{self._repositories}", files, private)

    def _run(self, *arguments):
        with open(self.dir / "output", "a") as output:
            argv = [self._program, "--config", self.dir / "app.ini", *arguments]
            return subprocess.Popen(argv, cwd=self.dir, stdout=output, stderr=output, **self._account)

    def _is_up(self):
        assert self._server.poll() is None, (self.dir / "output").read_text()
        try:
            return self.http.get("/version").is_success
        except httpx.TransportError:
            return False


class Repository:
    def __init__(self, forge, name, files, private):
        self.forge = forge
        self.name = f"maintainer/{name}"
        self._short = name
        self.clone = Clone(forge.dir / "clones" / name)
        self._writers = {"maintainer"}
        self._forks = set()
        self._pulls = {}  # by branch
        forge.call("maintainer", "POST", "/user/repos", name=name, default_branch="main", private=private)
        self._drop_guarding_hooks("maintainer")
        self.grant("bot", "admin")
        self.grant("writer", "write")
        self.push("maintainer", "main", files)
        wait_for(lambda: not self.call("maintainer", "GET", "")["empty"])

    def call(self, login, method, path, **body):
        return self.forge.call(login, method, f"/repos/{self.name}{path}", **body)

    def grant(self, login, permission):
        """`permission` is read, write or admin."""
        self.forge.token(login)
        self.call("maintainer", "PUT", f"/collaborators/{login}", permission=permission)
        (self._writers.discard if permission == "read" else self._writers.add)(login)

    def commit(self, branch, files, replace=False):
        """Makes a commit that the branch's next `push` takes along."""
        if self.clone.needs_main(branch):
            self.clone.follow_main(self._remote("maintainer"), self.tip())
        return self.clone.commit(branch, files, replace)

    def push(self, login, branch, files, force=False):
        """Returns the commit once the branch's pull request has it. `force` replaces the last one."""
        head = self.commit(branch, files, force)
        owner = "maintainer" if login in self._writers else login
        if owner != "maintainer" and owner not in self._forks:
            self.call(login, "POST", "/forks", name=self._short)
            self._forks.add(login)
            self._drop_guarding_hooks(login)
        git(self.clone.dir, "push", "-qf", self._remote(login, owner), f"{head}:refs/heads/{branch}")
        if branch in self._pulls:
            self._wait_for_head(self._pulls[branch], head)
        return head

    def open_pull(self, login, branch, title="A change", draft=False):
        title = f"WIP: {title}" if draft else title
        head = branch if login in self._writers else f"{login}:{branch}"
        self._pulls[branch] = self.call(login, "POST", "/pulls", base="main", head=head, title=title)[
            "number"
        ]
        return self._pulls[branch]

    def make_ready(self, number):
        title = self.pull(number)["title"].removeprefix("WIP: ")
        self.call("maintainer", "PATCH", f"/pulls/{number}", title=title)

    def protect(self, approvals=0, statuses=(), up_to_date=False, mergers=None, **more):
        """Gives `main` a rule, in place of the last. It binds merges, and no pushes."""
        rule = {
            "rule_name": "main",
            "required_approvals": approvals,
            "block_on_rejected_reviews": bool(approvals),
            "enable_status_check": bool(statuses),
            "status_check_contexts": list(statuses),
            "block_on_outdated_branch": up_to_date,
            "enable_merge_whitelist": mergers is not None,
            "merge_whitelist_usernames": list(mergers or ()),
        }
        if self.call("maintainer", "GET", "/branch_protections"):
            self.call("maintainer", "DELETE", "/branch_protections/main")
        self.call("maintainer", "POST", "/branch_protections", **rule | more)

    def allow_styles(self, *styles):
        """The first is the default."""
        allowed = {key: style in styles for style, key in _STYLES.items()}
        self.call("maintainer", "PATCH", "", has_pull_requests=True, default_merge_style=styles[0], **allowed)

    def merge(self, number, style="merge"):
        """Merges as an admin would, whatever the rules say. Returns the new tip."""

        def merged():
            path, token = f"{self.forge.api_url}/repos/{self.name}", self.forge.token("maintainer")
            body, headers = {"Do": style, "force_merge": True}, {"Authorization": f"token {token}"}
            answer = self.forge.http.post(f"{path}/pulls/{number}/merge", json=body, headers=headers)
            assert answer.is_success or "try again later" in answer.text, answer.text
            return answer.is_success

        wait_for(merged, 120)
        return self.tip()

    def merge_locally(self, numbers, style="merge"):
        """Merges with git, and pushes once. Returns the tip after each. `style` may also be fast-forward."""
        heads = {number: self.pull(number)["head"]["sha"] for number in numbers}
        self.clone.follow_main(self._remote("maintainer"), self.tip())
        tips = self.clone.merge(heads, style)
        git(self.clone.dir, "push", "-q", self._remote("maintainer"), f"{tips[-1]}:refs/heads/main")
        return tips

    def tip(self, branch="main"):
        return self.call("maintainer", "GET", f"/branches/{branch}")["commit"]["id"]

    def pull(self, number):
        """With `state`, `merged`, `merge_commit_sha` and `head`."""
        return self.call("maintainer", "GET", f"/pulls/{number}")

    def all_issues(self):
        """Oldest first, with `number`, `title`, `body` and `state`. Pull requests are left out."""
        found = self.call("maintainer", "GET", "/issues?state=all&type=issues&limit=50")
        return sorted(found, key=lambda issue: issue["number"])

    def turn_issues_off(self):
        self.call("maintainer", "PATCH", "", has_issues=False)

    def open_issue(self, login, title, body=""):
        return self.call(login, "POST", "/issues", title=title, body=body)["number"]

    def close(self, number):
        self.call("maintainer", "PATCH", f"/issues/{number}", state="closed")
        self._pulls = {branch: each for branch, each in self._pulls.items() if each != number}

    def comment(self, login, number, body):
        return self.call(login, "POST", f"/issues/{number}/comments", body=body)["id"]

    def edit_comment(self, login, comment, body):
        self.call(login, "PATCH", f"/issues/comments/{comment}", body=body)

    def delete_comment(self, comment):
        self.call("maintainer", "DELETE", f"/issues/comments/{comment}")

    def review(self, login, number, approve=True):
        event = "APPROVED" if approve else "REQUEST_CHANGES"
        head = self.call(login, "GET", f"/pulls/{number}")["head"]["sha"]
        return self.call(
            login, "POST", f"/pulls/{number}/reviews", event=event, body="Seen.", commit_id=head
        )["id"]

    def dismiss(self, number, review):
        self.call("maintainer", "POST", f"/pulls/{number}/reviews/{review}/dismissals", message="Outdated.")

    def set_status(self, commit, context, state, url):
        self.call("writer", "POST", f"/statuses/{commit}", context=context, state=state, target_url=url)

    def add_webhook(self, url, secret):
        events = ["push", "pull_request", "issue_comment", "status"]
        config = {"url": url, "content_type": "json", "secret": secret}
        self.call("maintainer", "POST", "/hooks", type="gitea", active=True, events=events, config=config)

    def comments(self, number):
        """The texts of `bot`, oldest first."""
        found = self.call("maintainer", "GET", f"/issues/{number}/comments")
        return [each["body"] for each in found if each["user"]["login"] == "bot"]

    def statuses(self, commit):
        """The latest of each context, with `state`, `description` and `target_url`."""
        found = self.call("maintainer", "GET", f"/commits/{commit}/status?limit=50")["statuses"] or []
        return {each["context"]: each | {"state": each["status"]} for each in found}

    def labels(self, number):
        return [each["name"] for each in self.call("maintainer", "GET", f"/issues/{number}/labels")]

    def _remote(self, login, owner="maintainer"):
        place = self.forge.url.replace("//", f"//{login}:{self.forge.token(login)}@")
        return f"{place}/{owner}/{self._short}.git"

    def _drop_guarding_hooks(self, owner):
        """They only enforce branch protection, and are half the cost of a push."""
        hooks = self.forge.dir / "data" / "gitea-repositories" / owner / f"{self._short}.git" / "hooks"
        with as_root():
            for name in ("pre-receive", "update"):
                (hooks / name).unlink()

    def _wait_for_head(self, number, head):
        """Gitea moves refs/pull/N/head and records the push in the background."""

        def recorded():
            events = self.call("maintainer", "GET", f"/issues/{number}/timeline")
            return any(each["type"] == "pull_push" and head in each["body"] for each in events)

        wait_for(recorded)
