"""The fake GitHub's operations, by their ids in `@octokit/openapi`. A text is a redirect."""

from dataclasses import dataclass

from tests.support import github_graphql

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

    def graphql(self):
        return github_graphql.answer(self.forge, self.body)

    def users_get_authenticated(self):
        _need(self.login != APP, 403, "Resource not accessible by integration")
        return {"login": self.login}

    def apps_get_authenticated(self):
        return {"id": int(self.forge.app_id), "slug": "sgate"}

    def apps_get_repo_installation(self):
        _need(self.repo.has_app)
        return {"id": 8, "permissions": self.forge.app_permissions, "events": ["issue_comment"]}

    def apps_get_webhook_config_for_app(self):
        return _need(self.forge.app_webhook)

    def repos_list_webhooks(self):
        _need(self.repo.roles.get(self.login) == "admin")
        configs = (
            {"url": url} | ({"secret": "********"} if secret else {}) for url, secret in self.repo.hooks
        )
        return [{"active": True, "events": ["*"], "config": config} for config in configs]

    def apps_create_installation_access_token(self):
        _need(self.names["installation_id"] == 8)
        return self.forge.installation_token(self.body["repositories"])

    def repos_get(self):
        may_push = self.repo.roles.get(self.login) in ("write", "maintain", "admin")
        return self.repo.record() | {"private": self.repo.private, "permissions": {"push": may_push}}

    def repos_get_branch(self):
        tip = _need(self.repo.branches.get(("maintainer", self.names["branch"])))
        rule = self._rule(classic=True)
        checks = {"contexts": rule["statuses"] if rule else []}
        return {
            "commit": {"sha": tip},
            "protection": {"enabled": bool(rule), "required_status_checks": checks},
        }

    def repos_get_branch_protection(self):
        _need(self.repo.roles.get(self.login) == "admin")
        rule = _need(self._rule(classic=True), 404, "Branch not protected")
        found = {
            "required_status_checks": {"contexts": rule["statuses"], "strict": rule["up_to_date"]},
            "required_linear_history": {"enabled": rule.get("linear", False)},
        }
        if rule["approvals"] or rule.get("owner"):
            found["required_pull_request_reviews"] = {"required_approving_review_count": rule["approvals"]}
        if rule["mergers"] is not None:
            found["restrictions"] = {"users": [{"login": each} for each in rule["mergers"]], "teams": []}
        return found

    def repos_get_branch_rules(self):
        if not (rule := self._rule(classic=False)):
            return []
        checks = {
            "required_status_checks": [{"context": name} for name in rule["statuses"]],
            "strict_required_status_checks_policy": rule["up_to_date"],
        }
        reviews = {"required_approving_review_count": rule["approvals"]}
        rules = [{"type": "required_status_checks", "parameters": checks}]
        rules += [{"type": "pull_request", "parameters": reviews}] * bool(
            rule["approvals"] or rule.get("owner")
        )
        rules += [{"type": "required_linear_history"}] * rule.get("linear", False)
        return rules + [{"type": "merge_queue"}] * self.repo.has_queue

    def git_list_matching_refs(self):
        refs = {each["head_ref"]: each["head_sha"] for each in self.repo.groups.values()}
        refs |= {
            f"refs/heads/{name}": tip
            for (who, name), tip in self.repo.branches.items()
            if who == "maintainer"
        }
        wanted = [ref for ref in sorted(refs) if ref.startswith(f"refs/{self.names['ref']}")]
        return [{"ref": ref, "object": {"sha": refs[ref]}} for ref in wanted]

    def repos_compare_commits_with_basehead(self):
        base, head = self.names["basehead"].split("...")
        return {"behind_by": len(self.repo.log(f"{head}..{base}"))}

    def repos_list_commits(self):
        return self._commits(self.query["sha"])

    def repos_get_commit(self):
        commit = self.names["ref"]
        files = self._files(f"{commit}^", commit)
        stats = {key: sum(each[key] for each in files) for key in ("additions", "deletions")}
        return self._commits("-1", commit)[0] | {"files": files, "stats": stats}

    def repos_list_pull_requests_associated_with_commit(self):
        return list(filter(None, [self.repo.brought_by.get(self.names["commit_sha"])]))

    def repos_list_comments_for_commit(self):
        return self.repo.commit_comments.get(self.names["commit_sha"], [])

    def repos_create_commit_comment(self):
        made = {"id": next(self.forge.ids), "user": {"login": self.login}, "body": self._text()}
        self.repo.commit_comments.setdefault(self.names["commit_sha"], []).append(made)
        return made

    def repos_get_collaborator_permission_level(self):
        role = self.repo.roles.get(self.names["username"], "none" if self.repo.private else "read")
        return {"permission": _LEGACY.get(role, role), "role_name": role}

    def repos_list_activities(self):
        wanted = self.names["owner"], self.query["ref"]
        return [each for owner, each in self.repo.activity if (owner, each["ref"]) == wanted]

    def pulls_list(self):
        return [
            each
            for each in reversed(self.repo.pulls.values())
            if self.query["state"] in ("all", each["state"])
        ]

    def pulls_get(self):
        return self._pull() | {"mergeable_state": self.repo.merge_state(self._pull())}

    def pulls_list_commits(self):
        return self._commits("--reverse", f"{self._pull()['base']['sha']}..{self._pull()['head']['sha']}")

    def pulls_list_files(self):
        return self._files(f"{self._pull()['base']['sha']}...{self._pull()['head']['sha']}")

    def pulls_merge(self):
        """An admin passes over the rules, and is not told."""
        pull, style, rule = self._pull(), self.body.get("merge_method", "merge"), self.repo.rule or {}
        state, is_admin = self.repo.merge_state(pull), self.repo.roles.get(self.login) == "admin"
        _need(
            pull["state"] == "open" and state not in ("dirty", "draft"), 405, "Pull Request is not mergeable"
        )
        is_same = self.body.get("sha") in (None, pull["head"]["sha"])
        _need(is_same, 409, "Head branch was modified. Review and try the merge again.")
        _need(style in self.repo.styles, 405, f"{style} merges are not allowed on this repository.")
        if not is_admin:
            mergers = rule.get("mergers")
            _need(
                mergers is None or self.login in mergers, 405, "You're not authorized to push to this branch."
            )
            breaks_rule = state in ("blocked", "behind") or (rule.get("linear") and style == "merge")
            _need(not (breaks_rule or self.repo.has_queue), 405, "Repository rule violations found")
        return {"sha": self.repo.merge(pull["number"], style, self.login), "merged": True}

    def pulls_list_reviews(self):
        return self.repo.reviews.get(self._pull()["number"], [])

    def issues_list_for_repo(self):
        found = [each for each in reversed(self.repo.issues.values()) if each["state"] == self.query["state"]]
        return [each for each in found if self.query.get("creator") in (None, each["user"]["login"])]

    def issues_get(self):
        return self._issue()

    def issues_create(self):
        _need(self.repo.has_issues, 410, "Issues are disabled for this repo")
        _need(len(self.body["title"]) <= 256, 422, "title is too long (maximum is 256 characters)")
        return self.repo.issues[self.repo.open_issue(self.login, self.body["title"], self._text())]

    def issues_update(self):
        self._issue().update(self.body)
        return self._issue()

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
        found = [each for each in self.repo.checks.values() if each["head_sha"] == self.names["ref"]]
        found = [each for each in found if self.query.get("check_name") in (None, each["name"])]
        return _counted("check_runs", found)

    def checks_list_annotations(self):
        jobs = {job["id"]: job for run in self.repo.runs.values() for job in run}
        return _need(jobs.get(self.names["check_run_id"]))["annotations"]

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

    def _pull(self):
        return _need(self.repo.pulls.get(self.names["pull_number"]))

    def _rule(self, classic):
        rule = self.repo.rule
        return rule if rule and rule["classic"] == classic and self.names["branch"] == "main" else None

    def _commits(self, *revisions):
        def read(commit, parents, email, date, message):
            told = {"message": message.strip(), "author": {"email": email, "date": date}}
            return {"sha": commit, "parents": [{"sha": each} for each in parents.split()], "commit": told}

        log = self.repo.git("log", "-z", "--format=%H%n%P%n%ae%n%aI%n%B", *revisions)
        return [read(*each.split("\n", 4)) for each in log.split("\0") if each]

    def _files(self, *revisions):
        rows = (line.split("\t") for line in self.repo.git("diff", "--numstat", *revisions).splitlines())
        return [
            {"filename": name, "additions": int(plus), "deletions": int(minus)} for plus, minus, name in rows
        ]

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
