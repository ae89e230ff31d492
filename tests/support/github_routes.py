"""The fake GitHub's operations, by their ids in `@octokit/openapi`. A text is a redirect."""

from dataclasses import dataclass

APP = "sgate[bot]"
_LEGACY = {"maintain": "write", "triage": "read"}


class RefusalError(Exception):
    """A status and a message."""


def answer(forge, login, operation, names, query, body):
    repo = None
    if "repo" in names:  # a fork shares its parent's state
        repo = forge.repositories.get(f"maintainer/{names['repo']}")
        _need(repo and (names["owner"] == "maintainer" or operation == "repos/list-activities"))
    _need(operation not in forge.absent)
    method = getattr(
        _Call(forge, repo, login, names, query, body), operation.replace("/", "_").replace("-", "_")
    )
    return method()


def _need(thing, status=404, message="Not Found"):
    if not thing:
        raise RefusalError(status, message)
    return thing


def _counted(name, items):
    return {"total_count": len(items), name: items}


def _workflow_run(number, jobs):
    """A run ends as the worst of its jobs."""
    ends = {job["conclusion"] for job in jobs}
    conclusion = next((end for end in ("failure", "timed_out", "cancelled") if end in ends), "success")
    return {"id": number, "head_sha": jobs[0]["head_sha"], "status": "completed", "conclusion": conclusion}


@dataclass
class _Call:
    forge: object
    repo: object
    login: str
    names: dict
    query: dict
    body: dict

    def users_get_authenticated(self):
        _need(self.login != APP, 403, "Resource not accessible by integration")
        return {"login": self.login}

    def apps_get_authenticated(self):
        return {"id": int(self.forge.app_id), "slug": "sgate"}

    def apps_get_repo_installation(self):
        return {"id": 8}

    def apps_create_installation_access_token(self):
        _need(self.names["installation_id"] == 8)
        return self.forge.installation_token()

    def repos_get(self):
        return self.repo.record()

    def repos_get_branch(self):
        return {"commit": {"sha": _need(self.repo.branches.get(("maintainer", self.names["branch"])))}}

    def repos_get_collaborator_permission_level(self):
        role = self.repo.roles.get(self.names["username"], "none" if self.repo.private else "read")
        return {"permission": _LEGACY.get(role, role), "role_name": role}

    def repos_list_activities(self):
        wanted = self.names["owner"], self.query["ref"]
        return [each for owner, each in self.repo.activity if (owner, each["ref"]) == wanted]

    def pulls_list(self):
        return [each for each in reversed(self.repo.pulls.values()) if each["state"] == self.query["state"]]

    def pulls_get(self):
        return _need(self.repo.pulls.get(self.names["pull_number"]))

    def pulls_list_reviews(self):
        return self.repo.reviews.get(self.pulls_get()["number"], [])

    def issues_list_for_repo(self):
        return [each for each in reversed(self.repo.issues.values()) if each["state"] == self.query["state"]]

    def issues_list_comments(self):
        return self.repo.comments_on(self._issue()["number"])

    def issues_list_comments_for_repo(self):
        return [each for each in self.repo.all_comments.values() if each["updated_at"] > self.query["since"]]

    def issues_create_comment(self):
        return self.repo.all_comments[self.repo.comment(self.login, self._issue()["number"], self._text())]

    def issues_update_comment(self):
        comment = _need(self.repo.all_comments.get(self.names["comment_id"]))
        self.repo.edit_comment(self.login, comment["id"], self._text())
        return comment

    def issues_add_labels(self):
        had = self.repo.labels(self._issue()["number"])
        self._issue()["labels"] += [{"name": name} for name in self.body["labels"] if name not in had]
        return self._issue()["labels"]

    def issues_remove_label(self):
        labels, label = self._issue()["labels"], {"name": self.names["name"]}
        _need(label in labels, 404, "Label does not exist")
        labels.remove(label)
        return labels

    def repos_create_commit_status(self):
        said = self.body.get("description") or ""
        _need(len(said) <= 140, 422, "description is too long (maximum is 140 characters)")
        _need(max(said, default="") <= "\uffff", 422, "description doesn't accept 4-byte Unicode")
        given = self.body["context"], self.body["state"], self.body.get("target_url"), said
        return self.repo.set_status(self.names["sha"], *given, self.login)

    def repos_get_combined_status_for_ref(self):
        return _counted("statuses", list(self.repo.statuses(self.names["ref"]).values()))

    def repos_list_commit_statuses_for_ref(self):
        return [each for each in reversed(self.repo.all_statuses) if each["sha"] == self.names["ref"]]

    def checks_list_for_ref(self):
        wanted = self.names["ref"], self.query["check_name"]
        found = [each for each in self.repo.checks.values() if (each["head_sha"], each["name"]) == wanted]
        return _counted("check_runs", found)

    def checks_create(self):
        return self._write_check({"id": next(self.forge.ids), "annotations": []})

    def checks_update(self):
        return self._write_check(_need(self.repo.checks.get(self.names["check_run_id"])))

    def actions_list_workflow_runs_for_repo(self):
        runs = [_workflow_run(run, jobs) for run, jobs in reversed(self.repo.runs.items())]
        if status := self.query.get("status"):
            runs = [run for run in runs if status in (run["status"], run["conclusion"])]
        if commit := self.query.get("head_sha"):
            runs = [run for run in runs if run["head_sha"] == commit]
        return _counted("workflow_runs", runs)

    def actions_list_jobs_for_workflow_run(self):
        return _counted("jobs", _need(self.repo.runs.get(self.names["run_id"])))

    def actions_download_job_logs_for_workflow_run(self):
        _need((path := f"/{self.names['job_id']}.txt") in self.forge.logs)
        return f"{self.forge.storage.url}{path}?sig=5f0c"

    def _issue(self):
        return _need(self.repo.issues.get(self.names["issue_number"]))

    def _text(self):
        _need(len(self.body["body"]) <= 65536, 422, "Body is too long (maximum is 65536 characters)")
        return self.body["body"]

    def _write_check(self, check):
        _need(self.login == APP, 403, "You must authenticate via a GitHub App.")
        output = dict(self.body["output"])
        _need(len(output["summary"].encode()) <= 65535, 422, "summary exceeds a maximum bytesize of 65535")
        check["annotations"] += output.pop("annotations", [])
        check |= self.body | {"output": output | {"annotations_count": len(check["annotations"])}}
        self.repo.checks[check["id"]] = check
        return check
