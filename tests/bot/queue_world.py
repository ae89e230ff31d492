"""A simulated repository and cluster around the merge queue's real decisions and its real merging.

A tree is a set of changes, and whether it fails is known, so each decision can be held against the truth.
"""

import random
from dataclasses import replace

from sgate.bot.queue import acts, changes, gates, merging, outcomes, standing
from sgate.bot.queue.decide import decide
from sgate.bot.text.queue import departure_comment, member_comment
from sgate.model.bisection import BrokenJob
from sgate.model.bot import PipelineResult
from sgate.model.forge import MergeOutcome, MergeResult, MergeRules, Obstacle, Pull
from sgate.model.merge_queue import (
    LARGEST_BATCH,
    BatchFailure,
    BatchLink,
    BatchPhase,
    MergeBatch,
    MergeQueue,
    QueueCause,
    QueueMember,
    QueueReason,
)
from sgate.model.run import State
from sgate.report.links import PageLinks

RESULT = PipelineResult("sgate.yml", "ci", run=1, is_gating=True)
BROKEN_BASE, FIX = "broken", "fix"


def name_of(tree):
    return " ".join(sorted(tree))


class World:
    """It also stands in for the context, forge and mirror that `merging` and `standing` are given.

    A change is named `pN` after its pull request, or FIX.
    """

    def __init__(self, seed, mishaps=0.0):
        """`mishaps` is the chance of a kill, a cluster's error, an undecided split, and a "later"."""
        self.random, self.mishaps, self.now = random.Random(seed), mishaps, 1000.0
        self.forge = self.mirror = self
        self.queue = MergeQueue("acme/lib", "main")
        self.trees, self.main = {"c0": frozenset()}, ["c0"]
        self.pulls, self.change_of, self.outsiders = {}, {}, set()
        self.breaking = []  # the sets of changes that fail together
        self.conflicting = []  # pairs of changes
        self.upsetting = set()  # changes with which the cluster always fails
        self.noisy = set()  # and those with which a benchmark stays undecided
        self.flakes, self.splits = 0, 0  # so many runs fail by a flake of the base; the splits so far
        self.blocked = set()  # pull requests that the protection rules stop
        self.secretly_blocked = set()  # only the merge itself shows it
        self.races = 0  # so many merges lose a race with someone's push
        self.passed, self.by_queue, self.flagged = set(), [], set()
        self.batches, self.departures, self.commands = [], {}, 0

    # What people do.

    def open(self, number, change=None):
        self.change_of[number] = change or f"p{number}"
        self.pulls[number] = Pull(number, f"head{number}", "author", "main")

    def command(self, number):
        pull = self.pulls[number]
        self._notice(pull)
        if pull.open:
            self.commands += 1
            member = QueueMember(f"comment-{self.commands}", number, pull.head, "writer", self.now)
            self._store(changes.joined(self.queue, replace(member, outsider=number in self.outsiders)))

    def push(self, number, is_noticed=True):
        if (pull := self.pulls[number]).open:
            self.pulls[number] = pull = replace(pull, head=f"{pull.head}+")
            if is_noticed:
                self._notice(pull)

    def kill(self, number):
        if member := changes.present(self.queue, number):
            self._stop(member, QueueReason(QueueCause.WITHDRAWN, "killed"))

    def move_base(self, *added):
        return self._commit(self.tree() | {f"pushed{len(self.main)}", *added})

    def _notice(self, pull):
        member = changes.present(self.queue, pull.number)
        if member and (reason := standing.withdrawal(member, "main", pull)):
            self._stop(member, reason)

    def _stop(self, member, reason):
        self._store(changes.updated(self.queue, replace(member, stop_reason=reason)))

    # The truth.

    def tree(self, commit=None):
        return self.trees[commit or self.main[-1]]

    def fails(self, tree):
        return any(each <= tree for each in self.breaking) or (BROKEN_BASE in tree and FIX not in tree)

    def merged(self):
        return {number for number, pull in self.pulls.items() if pull.merged}

    def _commit(self, tree):
        self.main.append(commit := f"c{len(self.main)}")
        self.trees[commit] = frozenset(tree)
        return commit

    # The forge and the mirror.

    def pull(self, number):
        return self.pulls[number]

    def merge_rules(self, _branch):
        return MergeRules()

    def obstacles(self, pull, _user, _gates):
        return [Obstacle("it needs 1 approval, and has 0")] * (pull.number in self.blocked)

    def merge(self, pull, base):
        batch, member = self.queue.batch, self.queue.members_of(self.queue.batch)[0]
        assert (pull.number, pull.head) == (member.pull, member.head) and not member.stop_reason
        assert batch.links[-1].tree in self.passed
        assert [each.state for each in gates.results_by_member(self.queue)[member.key]] == [State.PASSED]
        if self.main[-1] != base:
            return MergeResult(MergeOutcome.BASE_MOVED)
        if pull.number in self.blocked | self.secretly_blocked:
            return MergeResult(MergeOutcome.REFUSED, "no")
        if self._mishap():
            return MergeResult(MergeOutcome.LATER, "it is checking for conflicts")
        if self.races:
            self.races -= 1
            self.move_base()
        self.by_queue.append(commit := self._commit(self.tree() | {self.change_of[pull.number]}))
        self.pulls[pull.number] = pull = replace(pull, open=False, merged=True, merge_commit=commit)
        if self.random.random() < 0.5:  # the webhook is quicker than the answer
            self._notice(pull)
        return MergeResult(MergeOutcome.MERGED, commit=commit)

    def tip(self, _branch, _asked):
        return self.main[-1]

    def tree_of(self, commit):
        return name_of(self.trees[commit])

    # The server.

    def step(self, meanwhile=lambda: None):
        """One step as `advance` takes it. Returns False if the queue rests until somebody acts."""
        self.now += 1
        queue, act = decide(self.queue, self.main[-1], self.now)
        self._store(replace(queue, spent=()))
        if isinstance(act, acts.Rest):
            self.now = act.until or self.now
            return bool(act.until)
        outcome = self._do(act)
        meanwhile()
        if outcome and not self._mishap():  # or the server is killed before it stores that
            self._store(outcomes.enter(self.queue, act, outcome, self.now))
        return True

    def settle(self):
        for _ in range(5000):
            if not self.step():
                return
        raise AssertionError(f"it does not come to rest: {self.queue}")

    def _mishap(self):
        return self.random.random() < self.mishaps

    def _do(self, act):
        if isinstance(act, acts.Assemble):
            return self._assemble(act)
        return {
            BatchPhase.STARTING: lambda: acts.Started((RESULT,)),
            BatchPhase.TESTING: lambda: self._test(act.batch),
            BatchPhase.SPLITTING: lambda: self._split(act.batch),
            BatchPhase.CHECKING: lambda: merging.check(self, "main", act),
            BatchPhase.MERGING: lambda: merging.merge_next(self, "main", act),
        }[act.batch.phase]()

    def _assemble(self, act):
        assert len(act.members) <= (1 if any(each.outsider for each in act.members) else LARGEST_BATCH)
        tree, links, conflicts = self.tree(act.tip), [], []
        for member in act.members:
            change = self.change_of[member.pull]
            if against := {each for pair in self.conflicting if change in pair for each in pair} & tree:
                ahead = tuple(link.member for link in links if self.change_of[link.pull] in against)
                behind = () if against & self.tree(act.tip) else ahead
                conflicts.append(
                    acts.Objection(member.key, QueueReason(QueueCause.CONFLICT, "conflict"), behind)
                )
            else:
                tree |= {change}
                self.trees[name_of(tree)] = tree
                links.append(BatchLink(member.key, member.pull, name_of(tree), name_of(tree)))
        if objections := tuple(conflicts) or standing.objections(self, "main", act.members, (RESULT,)):
            return acts.Objected(objections)
        self.batches.append([link.pull for link in links])
        return acts.Assembled(
            MergeBatch(f"batch-{len(self.batches)}", act.tip, tuple(links), results=(RESULT,))
        )

    def _test(self, batch):
        tree = self.tree(batch.links[-1].commit)
        if tree & self.upsetting or self._mishap():
            return acts.Abandoned(QueueReason(QueueCause.SETBACK, "the cluster failed"))
        if tree & self.noisy:
            return acts.Abandoned(QueueReason(QueueCause.NOISE, "it is undecided", result=RESULT))
        if self.flakes:
            self.flakes -= 1
            return acts.Failed(BatchFailure(QueueReason(QueueCause.FAILURE, "it fails"), BrokenJob("unit")))
        if not self.fails(tree):
            self.passed.add(name_of(tree))
            return acts.Passed((replace(RESULT, state=State.PASSED),))
        reason = QueueReason(QueueCause.FAILURE, "it fails", result=RESULT)
        has_experiments, is_old = self.random.random() < 0.5, self.fails(self.tree(batch.base))
        if has_experiments and is_old:
            return acts.Abandoned(replace(reason, cause=QueueCause.BASE))
        return acts.Failed(BatchFailure(reason, BrokenJob("unit"), proven=has_experiments))

    def _split(self, batch):
        reason = batch.failure.reason
        if not batch.split:
            self.splits += 1
            return acts.SplitStarted(2)
        if not self.fails(self.tree(batch.links[-1].commit)):
            return acts.Abandoned(replace(reason, cause=QueueCause.FLAKE, flake=batch.failure.broken))
        if self.fails(self.tree(batch.base)):
            return acts.Abandoned(replace(reason, cause=QueueCause.BASE))
        if self._mishap():
            cause = self.random.choice([QueueCause.UNDECIDED, QueueCause.UNREPRODUCED])
            return acts.Abandoned(replace(reason, cause=cause))
        index = next(index for index, link in enumerate(batch.links) if self.fails(self.tree(link.commit)))
        behind = tuple(link.member for link in batch.links[:index])
        return acts.Objected((acts.Objection(batch.links[index].member, reason, behind),))

    def _store(self, queue):
        """Check what must hold of every state that is stored."""
        before, self.queue = self.queue, queue
        self.flagged.update(batch.untested_tip for batch in queue.spent)
        members = {each.key: each for each in (*queue.members, *(each.member for each in queue.departed))}
        said = gates.results_by_member(queue)
        green = {key for key, results in said.items() if any(each.state is State.PASSED for each in results)}
        unmerged = {key for key in green if not self.pulls[members[key].pull].merged}
        assert unmerged <= ({queue.batch.unmerged[0].member} if queue.batch else set())
        for member in queue.members:
            if member not in before.members:
                assert member.head in member_comment(queue, member, PageLinks())
        for each in queue.departed:
            if each.member.key not in self.departures:
                self.departures[each.member.key] = each
                assert each.member.head in departure_comment(queue, each, PageLinks())
                self._check_departure(each)

    def _check_departure(self, departure):
        number, cause = departure.member.pull, departure.reason.cause
        change = self.change_of[number]
        if cause is QueueCause.FAILURE:  # with what the branch really has
            assert self.fails(self.tree() | {change}) and any(change in each for each in self.breaking)
        elif cause is QueueCause.CONFLICT:
            assert any(change in pair and pair - {change} <= self.tree() for pair in self.conflicting)
        elif cause is QueueCause.NOISE:
            assert change in self.noisy
        elif cause is QueueCause.MERGED:
            assert self.pulls[number].merged
        else:
            assert cause in (QueueCause.WITHDRAWN, QueueCause.REFUSED)
