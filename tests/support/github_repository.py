"""A repository of the fake GitHub: its state, and what its users do there."""

import contextlib
import hmac
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.forges import Clone, git
from tests.support.github_merging import STYLES, Merging


def stamp(when):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(when))


class Repository(Merging):
    def __init__(self, forge, name, private):
        self.forge, self.private = forge, private
        self.name = f"maintainer/{name}"
        self.page = f"{forge.url}/{self.name}"
        self.roles = {"maintainer": "admin", "bot": "write", "writer": "write"}
        self.branches, self.pulls, self.issues, self.all_comments, self.reviews = {}, {}, {}, {}, {}
        self.activity, self.all_statuses, self.checks, self.runs = [], [], {}, {}
        self.groups, self.brought_by, self.commit_comments, self.edits = {}, {}, {}, {}
        self.has_issues = self.has_app = True
        self.owner_type = "User"
        self._short = name
        self.clone = Clone(forge.dir / "clones" / name)
        self._bare = forge.dir / "git" / f"{self.name}.git"
        git(forge.dir, "init", "-q", "--bare", "-b", "main", self._bare)
        self.hooks = []
        self._deliveries = ThreadPoolExecutor(1)

    def record(self, owner="maintainer"):
        name = f"{owner}/{self._short}"
        place = {"clone_url": f"{self.forge.url}/{name}.git", "default_branch": "main"}
        place |= {"html_url": f"{self.forge.url}/{name}", "ssh_url": f"git@127.0.0.1:{name}.git"}
        settings = {
            "has_issues": self.has_issues,
            **{key: each in self.styles for each, key in STYLES.items()},
        }
        account = {"login": owner, "type": self.owner_type}
        return {"full_name": name, "name": self._short, "owner": account, **place, **settings}

    def grant(self, login, permission):
        """`permission` is read, triage, write, maintain or admin."""
        self.roles[login] = permission

    def commit(self, branch, files, replace=False):
        """Makes a commit that the branch's next `push` takes along."""
        if self.clone.needs_main(branch):
            self.clone.follow_main(self._bare, self.tip())
        return self.clone.commit(branch, files, replace)

    def push(self, login, branch, files, force=False):
        head = self.commit(branch, files, force)
        owner, ref = self._owner(login), f"refs/heads/{branch}"
        pulls = [
            each for each in self.pulls.values() if each["head"]["ref"] == branch and each["state"] == "open"
        ]
        refs = [ref if owner == "maintainer" else f"refs/forks/{owner}/{branch}"]
        refs += [f"refs/pull/{each['number']}/head" for each in pulls]
        git(self.clone.dir, "push", "-qf", self._bare, *(f"{head}:{each}" for each in refs))
        with self.forge.lock:
            moved = {"before": self.branches.get((owner, branch), "0" * 40), "after": head}
            self.branches[owner, branch] = head
            kind = "force_push" if force else "push"
            act = {"ref": ref, "actor": {"login": login}, "timestamp": self._now(), "activity_type": kind}
            self.activity.insert(0, (owner, moved | act))
            if owner == "maintainer":
                self._notify("push", login, ref=ref, forced=force, **moved)
            for pull in pulls:
                pull["head"]["sha"], pull["updated_at"] = head, self._now()
                self._notify("pull_request", login, action="synchronize", pull_request=pull, **moved)
        return head

    def open_pull(self, login, branch, title="A change", draft=False):
        owner = self._owner(login)
        head = {"sha": self.branches[owner, branch], "ref": branch, "repo": self.record(owner)}
        base = {"sha": self.branches["maintainer", "main"], "ref": "main", "repo": self.record()}
        with self.forge.lock:
            number = self.open_issue(login, title)
            git(self._bare, "update-ref", f"refs/pull/{number}/head", head["sha"])
            pull = self.pulls[number] = self.issues[number]
            pull |= {"head": head, "base": base, "draft": draft, "html_url": f"{self.page}/pull/{number}"}
            pull |= {"merged": False, "merge_commit_sha": None}
            pull["pull_request"] = {"html_url": pull["html_url"]}
            self._notify("pull_request", login, action="opened", pull_request=pull)
        return number

    def make_ready(self, number):
        self.pulls[number] |= {"draft": False, "updated_at": self._now()}
        self._notify("pull_request", "maintainer", action="ready_for_review", pull_request=self.pulls[number])

    def tip(self, branch="main"):
        return self.branches["maintainer", branch]

    def pull(self, number):
        return self.pulls[number]

    def all_issues(self):
        return [each for number, each in self.issues.items() if number not in self.pulls]

    def turn_issues_off(self):
        self.has_issues = False

    def open_issue(self, login, title, body=""):
        with self.forge.lock:
            number = len(self.issues) + 1
            texts = {"title": title, "body": body or None, "html_url": f"{self.page}/issues/{number}"}
            self.issues[number] = {
                "number": number,
                "state": "open",
                "labels": [],
                **texts,
                **self._by(login),
            }
        return number

    def close(self, number):
        self.issues[number] |= {"state": "closed", "updated_at": self._now()}
        if number in self.pulls:
            self._notify("pull_request", "maintainer", action="closed", pull_request=self.pulls[number])

    def comment(self, login, number, body):
        with self.forge.lock:
            issue, made = self.issues[number], self._by(login)
            made["html_url"] = f"{issue['html_url']}#issuecomment-{made['id']}"
            made["node_id"] = f"IC_{made['id']}"
            made |= {"body": body, "issue_url": f"{self.forge.api_url}/repos/{self.name}/issues/{number}"}
            self.all_comments[made["id"]], issue["updated_at"] = made, made["created_at"]
            self._notify("issue_comment", login, action="created", issue=issue, comment=made)
        return made["id"]

    def edit_comment(self, login, comment, body):
        made = self.all_comments[comment]
        made |= {"body": body, "updated_at": self._now()}
        self.edits[comment] = made["updated_at"]
        issue = self.issues[int(made["issue_url"].rpartition("/")[2])]
        self._notify("issue_comment", login, action="edited", issue=issue, comment=made)

    def delete_comment(self, comment):
        with self.forge.lock:
            del self.all_comments[comment]

    def review(self, login, number, approve=True):
        pull = self.pulls[number]
        made = {"state": "APPROVED" if approve else "CHANGES_REQUESTED", **self._by(login)}
        made |= {"commit_id": pull["head"]["sha"], "submitted_at": self._now()}
        self.reviews.setdefault(number, []).append(made)
        pull["updated_at"] = self._now()
        self._notify("pull_request_review", login, action="submitted", review=made, pull_request=pull)
        return made["id"]

    def dismiss(self, number, review):
        made = next(each for each in self.reviews[number] if each["id"] == review)
        made["state"], pull = "DISMISSED", self.pulls[number]
        self._notify("pull_request_review", "maintainer", action="dismissed", review=made, pull_request=pull)

    def set_status(self, commit, context, state, url, description=None, login="writer"):
        made = {
            "sha": commit,
            "context": context,
            "state": state,
            "target_url": url,
            "description": description,
        }
        self.all_statuses.append(made := made | self._by(login))
        self._notify("status", login, **made)
        return made

    def fail_job(self, commit, name, log, cancelled=None):
        """A workflow run of GitHub Actions in which one job passes and this one fails.

        With `cancelled`, the message of its annotation, it is cancelled instead.
        """
        end = "cancelled" if cancelled else "failure"
        run, passed, failed = (next(self.forge.ids) for _ in range(3))
        common = {"run_id": run, "head_sha": commit, "workflow_name": "CI", "status": "completed"}
        job = {"id": failed, "name": name, "conclusion": end, **common}
        job["html_url"] = f"{self.page}/actions/runs/{run}/job/{failed}"
        job["steps"] = [
            {"name": "Set up", "conclusion": "success"},
            {"name": "Test", "conclusion": end},
        ]
        job["annotations"] = [
            {"message": each} for each in ("The operation was canceled.", cancelled) if cancelled
        ]
        self.forge.logs[f"/{failed}.txt"] = log.encode()
        with self.forge.lock:
            self.runs[run] = [{"id": passed, "name": "docs", "conclusion": "success", **common}, job]
        self._notify("workflow_job", "writer", action="completed", workflow_job=job)
        return failed

    def add_webhook(self, url, secret):
        self.hooks.append((url, secret))

    def stop_webhooks(self):
        self._deliveries.shutdown(cancel_futures=True)

    def comments_on(self, number):
        with self.forge.lock:
            return [each for each in self.all_comments.values() if each["issue_url"].endswith(f"/{number}")]

    def comments(self, number):
        """The texts of `bot` and of the App, oldest first."""
        logins = ("bot", "sgate[bot]")
        return [each["body"] for each in self.comments_on(number) if each["user"]["login"] in logins]

    def statuses(self, commit):
        return {each["context"]: each for each in self.all_statuses if each["sha"] == commit}

    def labels(self, number):
        return [each["name"] for each in self.issues[number]["labels"]]

    def _owner(self, login):
        return "maintainer" if self.roles.get(login) in ("write", "maintain", "admin") else login

    def _now(self):
        return stamp(self.forge.now())

    def _by(self, login):
        now = self._now()
        return {"id": next(self.forge.ids), "user": {"login": login}, "created_at": now, "updated_at": now}

    def _notify(self, event, login, **payload):
        body = json.dumps({**payload, "repository": self.record(), "sender": {"login": login}}).encode()
        for url, secret in self.hooks:
            headers = {
                "Content-Type": "application/json",
                "X-GitHub-Event": event,
                "X-GitHub-Delivery": str(uuid.uuid4()),
                "X-Hub-Signature-256": f"sha256={hmac.new(secret.encode(), body, 'sha256').hexdigest()}",
            }
            self._deliveries.submit(_deliver, url, headers, body)


def _deliver(url, headers, body):
    with contextlib.suppress(httpx.HTTPError):  # GitHub does not try again
        httpx.post(url, headers=headers, content=body, timeout=10, trust_env=False, verify=False)
