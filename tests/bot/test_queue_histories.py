"""The merge queue's decisions, in chosen and in random histories."""

import pytest

from sgate.bot.queue import changes, gates
from sgate.model.merge_queue import BatchPhase, MergeQueue, QueueCause, QueueMember
from sgate.model.run import State
from sgate.protocol import codec
from tests.bot.queue_world import BROKEN_BASE, FIX, World, name_of


@pytest.fixture(autouse=True)
def without_a_store(monkeypatch):
    monkeypatch.setattr(gates, "send_now", lambda *_: None)
    monkeypatch.setattr(gates, "after_pass", lambda *_: [])


def queued(count, **facts):
    world = World(0)
    vars(world).update(facts)
    for number in range(1, count + 1):
        world.open(number)
        world.command(number)
    return world


def until(world, condition):
    while not condition(world.queue):
        assert world.step()


def causes(world):
    return {each.member.pull: each.reason.cause.value for each in world.departures.values()}


def test_commands_within_moments_share_a_batch_of_bounded_size():
    world = queued(20)
    world.settle()
    assert world.batches == [list(range(1, 17)), [17, 18, 19, 20]]
    assert len(world.merged()) == 20


def test_members_stand_in_the_order_of_their_comments_however_those_are_read():
    queue = MergeQueue("acme/lib", "main")
    for number in (1, 4, 2, 3):
        queue = changes.joined(queue, QueueMember(f"comment-{number}", number, "head", "writer", 1, number))
    assert [member.pull for member in queue.members] == [1, 2, 3, 4]


def test_one_bad_change_among_ten_costs_one_more_batch_and_gets_a_red_gate():
    world = queued(11, breaking=[{"p6"}])
    world.settle()
    assert world.batches == [list(range(1, 12)), [1, 2, 3, 4, 5, 7, 8, 9, 10, 11]]
    assert causes(world)[6] == "failure" and len(world.merged()) == 10
    assert [each.state for each in gates.results_by_member(world.queue)["comment-6"]] == [State.FAILED]


def test_a_member_whose_benchmark_stays_undecided_leaves_unblamed_and_holds_up_nobody():
    world = queued(4, noisy={"p2"})
    world.settle()
    assert causes(world) == {1: "merged", 2: "noise", 3: "merged", 4: "merged"}
    assert world.batches.count([2]) == 2 and not gates.results_by_member(world.queue)["comment-2"]


@pytest.mark.parametrize("clash", ["breaking", "conflicting"])
@pytest.mark.parametrize("first_leaves", [False, True])
def test_one_that_clashes_only_with_one_ahead_leaves_only_if_that_one_is_merged(clash, first_leaves):
    world = queued(2, **{clash: [{"p1", "p2"}]})
    until(world, lambda queue: queue.members[1].wait)
    if first_leaves:
        world.kill(1)
    world.settle()
    assert world.merged() == {2 if first_leaves else 1}
    assert not world.queue.members


def test_a_known_flake_is_tried_again_at_once_and_seldom_split_again():
    world = queued(3, flakes=7)
    world.settle()
    assert (world.batches, world.splits, len(world.merged())) == ([[1, 2, 3]] * 8, 2, 3)
    assert world.now < world.queue.departed[0].member.joined + 100


def test_an_outsider_shares_no_batch():
    world = queued(4, outsiders={2, 3})
    world.settle()
    assert world.batches == [[1, 4], [2], [3]]


def test_a_red_base_ejects_nobody_and_lets_its_fix_pass_those_who_wait():
    world = queued(2, conflicting=[{"p2", FIX}])
    world.move_base(BROKEN_BASE)
    until(world, lambda queue: all(member.wait for member in queue.members))
    assert not world.departures
    world.open(3, FIX)
    world.command(3)
    world.settle()
    assert world.batches == [[1, 2], [3], [1]]
    assert causes(world) == {3: "merged", 2: "conflict", 1: "merged"}


def test_one_that_always_upsets_the_cluster_is_not_ejected_and_holds_nobody_up_for_ever():
    world = queued(8, upsetting={"p3"})
    world.settle()
    [member] = world.queue.members
    assert (member.pull, member.wait.reason.cause, member.wait.until) == (3, QueueCause.SETBACK, None)
    assert len(world.merged()) == 7
    world.upsetting.clear()
    world.command(3)
    world.settle()
    assert len(world.merged()) == 8


def test_a_rule_that_stops_the_last_member_is_found_before_the_first_merge():
    world = queued(3)
    until(world, lambda queue: queue.batch and queue.batch.phase is BatchPhase.CHECKING)
    world.blocked.add(3)
    world.settle()
    assert world.batches == [[1, 2, 3], [1, 2]] and world.flagged == {None}


@pytest.mark.parametrize("trouble", [{"secretly_blocked": {2}}, {"races": 1}], ids=["refusal", "race"])
def test_a_batch_that_breaks_off_says_so_and_tests_the_rest_again(trouble):
    world = queued(3, **trouble)
    world.settle()
    assert world.queue.departed[0].untested_tip == world.by_queue[0]
    assert world.batches[1] == ([2, 3] if "races" in trouble else [3])


def disturb(world):
    number, roll = world.random.choice(list(world.pulls)), world.random.random()
    if roll < 0.25:
        world.command(number)
    elif roll < 0.28:
        world.push(number, is_noticed=world.random.random() < 0.7)
    elif roll < 0.3:
        world.kill(number)
    elif roll < 0.32:
        world.move_base(*[BROKEN_BASE] * (world.random.random() < 0.3))
    elif roll < 0.34:
        world.random.choice([world.blocked, world.secretly_blocked]).add(number)
    elif roll < 0.35:
        world.races += 1


@pytest.mark.parametrize("seeds", [range(25), range(25, 50)], ids=str)
def test_in_any_history_only_what_passed_is_merged_and_only_culprits_are_ejected(seeds):
    for seed in seeds:
        print("seed", seed)
        world = World(seed, mishaps=0.15)
        pick, numbers = world.random, range(1, world.random.randint(4, 20))
        for number in numbers:
            world.open(number, FIX if number == 1 else None)
        names = [f"p{number}" for number in numbers[1:]]
        world.breaking = [set(pick.sample(names, pick.randint(1, 2))) for _ in range(pick.randint(0, 3))]
        world.conflicting = [set(pick.sample(names, 2)) for _ in range(pick.randint(0, 2))]
        world.outsiders = set(pick.sample(numbers, pick.randint(0, 2)))
        for _ in range(80):
            disturb(world)
            world.step(meanwhile=lambda world=world: disturb(world))
        assert codec.loads(MergeQueue, codec.seal(world.queue)) == world.queue
        world.settle()

        world.mishaps = world.races = 0
        world.blocked, world.secretly_blocked = set(), set()
        for number in numbers:
            world.command(number)
        world.settle()
        assert not world.queue.members and not world.fails(world.tree())
        clashing = set().union(*world.breaking, *world.conflicting)
        assert all(world.change_of[number] in clashing for number in set(numbers) - world.merged())
        ends = {each.batch.key: each.batch.expected_tip for each in world.departures.values() if each.batch}
        assert all(name_of(world.tree(end)) in world.passed or end in world.flagged for end in ends.values())
