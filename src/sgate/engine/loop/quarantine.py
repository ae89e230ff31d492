"""Decides when a node is quarantined, and for how long. Later runs avoid it; Slurm is never told."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sgate.engine.loop.context import RunContext
from sgate.model import kinds
from sgate.model.bisection import BisectResult
from sgate.model.node_health import NodeHealth
from sgate.model.probing import ProbeEnd
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.backoff import back_off_s
from sgate.protocol.durations import format_duration

FIRST_TERM_S = 3600
LONGEST_TERM_S = 7 * 86400
FORGIVEN_AFTER_S = 30 * 86400


def quarantine_confirmed(context: RunContext, job: JobRun, proven_bad: Sequence[str]) -> None:
    """Quarantine each node on which an ended job failed, if a pass elsewhere confirms the node's fault.

    `proven_bad` are the nodes that experiments blame. An outsider's run quarantines none, since its job could
    fail on any node at will.
    """
    if context.state.run.of_outsider:
        return
    attempts = [each for each in context.state.attempts[job.name] if each.nodes]
    for failed in attempts:
        verdict = failed.verdict
        if failed.purpose is Purpose.EXPERIMENT or not verdict:
            continue
        others = [each for each in attempts if each.result and not set(each.nodes) & set(failed.nodes)]
        passes = [each for each in attempts if each.state is State.PASSED and each.number != failed.number]
        # Of several nodes that failed together, none is known to be the bad one.
        if verdict.category is Category.NODE and len(verdict.nodes) == 1:
            passes = [each for each in passes if verdict.nodes[0] not in each.nodes]
            if passes and job.state is State.PASSED:
                _record(context, job, verdict.nodes[0], verdict, failed, passes[-1])
        elif len(failed.nodes) == 1 and failed.nodes[0] in proven_bad and others:
            _record(context, job, failed.nodes[0], job.verdict or verdict, failed, others[-1])


def quarantine_bisected(context: RunContext, result: BisectResult) -> None:
    """Quarantine the node that a bisection blames, unless the run is an outsider's."""
    state, nodes = context.state, result.bad_nodes
    if state.run.of_outsider or len(nodes) != 1:
        return
    probes = [job for job in state.jobs.values() if job.probe and job.probe.job == result.job]
    last = [(job, state.attempts[job.name][-1]) for job in probes if job.probe_end is ProbeEnd.TRIED]
    failed = [(job, each) for job, each in last if job.state is State.FAILED and each.nodes == nodes]
    passed = [each for job, each in last if each.nodes != nodes]  # a flake may fail there
    if failed and passed:
        summary = f"{result.job} fails on {nodes[0]} whatever the commit, unlike on a peer."
        verdict = Verdict(Category.NODE, kinds.TEST, Confidence.PROVEN, summary, nodes=nodes)
        _record(context, failed[-1][0], nodes[0], verdict, failed[-1][1], passed[-1])


def with_term(node: NodeHealth, earlier: NodeHealth | None, has_room: bool) -> NodeHealth:
    """The node's record with the end of its quarantine.

    The term doubles each time that the node fails again after serving one. Without room, it gets no term.
    """
    if earlier and earlier.until > node.since:
        return replace(node, strikes=earlier.strikes, until=earlier.until)
    strikes = earlier.strikes if earlier and node.since < earlier.until + FORGIVEN_AFTER_S else 0
    if not has_room:
        return replace(node, strikes=strikes, until=node.since)
    term_s = back_off_s(strikes, FIRST_TERM_S, LONGEST_TERM_S)
    return replace(node, strikes=strikes + 1, until=node.since + term_s)


def has_room(node: str, quarantined: set[str], partitions: Mapping[str, Sequence[str]]) -> bool:
    """Whether quarantining the node keeps within a quarter of each of its partitions, or one node.

    When many nodes seem bad at once, the check is more likely at fault than they are.
    """
    own = [nodes for nodes in partitions.values() if node in nodes]
    wanted = quarantined | {node}
    if not any(partitions.values()):  # the cluster hides its nodes
        return len(wanted) == 1
    return bool(own) and all(len(wanted & set(nodes)) <= max(1, len(nodes) // 4) for nodes in own)


def _record(
    context: RunContext, job: JobRun, name: str, verdict: Verdict, failed: Attempt, peer: Attempt
) -> None:
    """Store the node's fault and its term, and tell the user of a new quarantine."""
    cluster, store, now = context.cluster_of(job.name), context.store, context.clock()
    partitions = cluster.scheduler.partition_nodes()
    node = NodeHealth(
        cluster.name,
        name,
        verdict.summary,
        since=now,
        until=now,
        verdict=verdict,
        run=context.state.run.id,
        job=job.name,
        slurm_job=failed.job_id,
        log=str(failed.paths.log),
        passed_on=peer.nodes,
        differences=_differences(_facts(failed, name), _facts(peer, peer.nodes[0])),
    )
    with store.transaction():
        earlier = next((each for each in store.nodes.all(cluster.name) if each.name == name), None)
        quarantined = store.nodes.quarantined(cluster.name, now)
        node = with_term(node, earlier, has_room(name, quarantined, partitions))
        store.nodes.save(node)
    if node.until > now and not (earlier and earlier.until > now):
        term = format_duration(node.until - now)
        context.notify(f"Node {name} is quarantined for {term}; see `sgate nodes`.")


def _facts(attempt: Attempt, node: str) -> dict[str, str]:
    return attempt.result.node_facts.get(node, {}) if attempt.result else {}


def _differences(own: dict[str, str], peers: dict[str, str]) -> dict[str, str]:
    """The facts in which a node differs from its peer, such as a driver's version."""
    names = sorted({*own, *peers}) if own and peers else []
    differing = (name for name in names if own.get(name) != peers.get(name))
    return {name: f"{own.get(name, 'none')} (peer: {peers.get(name, 'none')})" for name in differing}
