"""How the fake GitHub protects `main` and merges into it, with real git."""

import subprocess

from tests.support.forges import git

STYLES = {"merge": "allow_merge_commit", "squash": "allow_squash_merge", "rebase": "allow_rebase_merge"}


class Merging:
    """The part of `Repository` that merges."""

    rule = None
    styles = tuple(STYLES)
    has_queue = False
    forced_state = None  # every pull request's `mergeable_state`, such as "unknown" while GitHub works it out

    def protect(self, approvals=0, statuses=(), up_to_date=False, mergers=None, classic=False, **more):
        """Gives `main` a ruleset, or a classic rule, which alone can list `mergers`. Admins bypass both.

        `more` has `linear`, and `owner`: someone who must approve, as a code owner.
        """
        self.rule = {"approvals": approvals, "statuses": list(statuses), "up_to_date": up_to_date, **more}
        self.rule |= {"mergers": mergers, "classic": classic or mergers is not None}

    def allow_styles(self, *styles):
        self.styles = styles

    def use_merge_queue(self):
        self.has_queue = True
        if not self.rule:
            self.protect()

    def merge(self, number, style="merge", login="maintainer"):
        """Merges as an admin would, whatever the rules say. Returns the new tip."""
        with self.forge.lock:
            pull = self.pulls[number]
            made = self._merged(pull, self.tip(), style)
            self._note_merge(pull, made, login)
            self.move_main(made, login)
        return made

    def merge_locally(self, numbers, style="merge"):
        """GitHub takes a pull request for merged once its very head is pushed to the base branch."""
        pulls = {number: self.pulls[number]["head"]["sha"] for number in numbers}
        self.clone.follow_main(self._bare, self.tip())
        tips = self.clone.merge(pulls, style)
        git(self.clone.dir, "push", "-q", self._bare, f"{tips[-1]}:refs/heads/main")
        with self.forge.lock:
            for number, tip in zip(numbers, tips, strict=True):
                if not self.log(f"{tip}..{pulls[number]}"):
                    self._note_merge(self.pulls[number], tip, "maintainer")
            self.move_main(tips[-1], "maintainer")
        return tips

    def enqueue(self, number):
        """Makes a merge group on top of the last one, and returns its head."""
        with self.forge.lock:
            base = next((each["head_sha"] for each in reversed(self.groups.values())), self.tip())
            head = self._merged(self.pulls[number], base, "merge")
            ref = f"refs/heads/gh-readonly-queue/main/pr-{number}-{base}"
            git(self._bare, "update-ref", ref, head)
            group = {"head_sha": head, "head_ref": ref, "base_sha": base, "base_ref": "refs/heads/main"}
            self.groups[number] = group
            self._notify("push", "github-merge-queue[bot]", ref=ref, before="0" * 40, after=head)
            self._notify("merge_group", "writer", action="checks_requested", merge_group=group)
        return head

    def dequeue(self, number, merged=False):
        """Destroys a merge group. With `merged`, its head becomes the tip of `main`."""
        with self.forge.lock:
            group = self.groups.pop(number)
            git(self._bare, "update-ref", "-d", group["head_ref"])
            if merged:
                self._note_merge(self.pulls[number], group["head_sha"], "writer")
                self.move_main(group["head_sha"], "github-merge-queue[bot]")
            reason = "merged" if merged else "dequeued"
            self._notify("merge_group", "writer", action="destroyed", reason=reason, merge_group=group)

    def move_main(self, commit, login):
        git(self._bare, "update-ref", "refs/heads/main", commit)
        before, self.branches["maintainer", "main"] = self.tip(), commit
        self._notify("push", login, ref="refs/heads/main", forced=False, before=before, after=commit)

    def log(self, revisions):
        return git(self._bare, "rev-list", revisions).split()

    def git(self, *arguments):
        return git(self._bare, *arguments)

    def merge_state(self, pull):
        """Its `mergeable_state`, which is the same for an admin."""
        head, rule = pull["head"]["sha"], self.rule
        if pull["state"] != "open" or self.forced_state:
            return self.forced_state or "unknown"
        if not self._tree(self.tip(), head):
            return "dirty"
        if pull["draft"]:
            return "draft"
        if rule and rule["up_to_date"] and self.log(f"{head}..{self.tip()}"):
            return "behind"
        states = {name: each["state"] for name, each in self.statuses(head).items()}
        states |= {
            each["name"]: each.get("conclusion") for each in self.checks.values() if each["head_sha"] == head
        }
        if rule and any(states.get(name) != "success" for name in rule["statuses"]):
            return "blocked"
        if self.review_decision(pull["number"]) not in (None, "APPROVED"):
            return "blocked"
        return "clean" if set(states.values()) <= {"success"} else "unstable"

    def review_decision(self, number):
        if not (self.rule and (self.rule["approvals"] or self.rule.get("owner"))):
            return None
        reviews = [
            each
            for each in self.reviews.get(number, [])
            if self._owner(each["user"]["login"]) == "maintainer"
        ]
        latest = {each["user"]["login"]: each["state"] for each in reviews}
        if "CHANGES_REQUESTED" in latest.values():
            return "CHANGES_REQUESTED"
        approvers = [login for login, state in latest.items() if state == "APPROVED"]
        is_enough = len(approvers) >= self.rule["approvals"] and self.rule.get("owner") in (None, *approvers)
        return "APPROVED" if is_enough else "REVIEW_REQUIRED"

    def _note_merge(self, pull, commit, login):
        pull["base"]["sha"] = self.tip()
        pull |= {"state": "closed", "merged": True, "merge_commit_sha": commit}
        pull |= {"merged_at": self._now(), "updated_at": self._now()}
        earlier = set(self.brought_by)
        self.brought_by |= {each: pull for each in self.log(f"{self.tip()}..{commit}") if each not in earlier}
        self._notify("pull_request", login, action="closed", pull_request=pull)

    def _merged(self, pull, base, style):
        head, number = pull["head"]["sha"], pull["number"]
        if style == "rebase":
            self.clone.follow_main(self._bare, base)
            [made] = self.clone.merge({number: head}, style)
            git(self.clone.dir, "push", "-qf", self._bare, f"{made}:refs/rebased/last")
            return made
        if style == "squash":
            more = "-m", f"{pull['title']} (#{number})"
        else:
            more = "-p", head, "-m", f"Merge pull request #{number} from {pull['head']['ref']}"
        return git(self._bare, "commit-tree", self._tree(base, head), "-p", base, *more)

    def _tree(self, base, head):
        """None for a conflict."""
        argv = ["git", "-C", self._bare, "merge-tree", "--write-tree", base, head]
        done = subprocess.run(argv, capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()
