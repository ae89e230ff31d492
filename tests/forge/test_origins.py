"""Which pull request brought a commit to the default branch, on a real Gitea and the fake GitHub."""

import pytest

pytestmark = pytest.mark.slow


def test_each_way_into_the_branch_is_traced(server, connect):
    repo = server.repository({"ring.c": "1"})
    forge = connect(repo)

    def opened(branch, commits=1):
        made = [repo.push("writer", branch, {f"{branch}{each}": "1"}) for each in range(commits)]
        return repo.open_pull("writer", branch, f"Add {branch}"), made

    def found(commit):
        pull = forge.pull_of(commit, "main")
        return pull and pull.number

    def parent(commit):
        return forge._history.commit(commit)[0].parents[0]

    ways = {"forward": 2, "merge": 2, "squash": 1, "rebase": 2, "local": 2, "flat": 1, "picked": 2}
    pulls = {branch: opened(branch, commits) for branch, commits in ways.items()}
    number = {branch: pull[0] for branch, pull in pulls.items()}
    commits = {
        "forward": [*repo.merge_locally([number["forward"]], "fast-forward"), pulls["forward"][1][0]],
        "merge": [repo.merge(number["merge"]), *pulls["merge"][1]],
        "squash": [repo.merge(number["squash"], "squash")],
        "rebase": [tip := repo.merge(number["rebase"], "rebase"), parent(tip)],
        "local": [*repo.merge_locally([number["local"]]), *pulls["local"][1]],
        "flat": repo.merge_locally([number["flat"]], "squash"),
        "picked": [tip := repo.merge_locally([number["picked"]], "rebase")[0], parent(tip)],
    }
    direct = repo.push("maintainer", "main", {"ring.c": "2"})
    opened("after")

    assert {way: set(map(found, each)) for way, each in commits.items()} == {
        way: {number[way]} for way in ways
    }
    assert found(direct) is None
    assert forge.pull_of(commits["squash"][0], "release") is None
