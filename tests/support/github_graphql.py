"""The fake GitHub's GraphQL API. Queries are checked and run against GitHub's own schema."""

from functools import cache

from tests.support.forges import installed
from tests.support.github_openapi import InvalidRequestError


def answer(forge, body):
    from graphql import graphql_sync  # slow to import, and few tests need it

    root = {
        "repository": lambda _, owner, name, **__: _repository(forge.repositories[f"{owner}/{name}"]),
        "node": lambda _, id: _comment(forge, id),
    }
    result = graphql_sync(_schema(), body["query"], root, variable_values=body["variables"])
    if faults := [
        each for each in result.errors or () if not isinstance(each.original_error, _NotFoundError)
    ]:
        raise InvalidRequestError(faults)
    errors = [{"type": "NOT_FOUND", "message": each.message} for each in result.errors or ()]
    return {"data": result.data, **({"errors": errors} if errors else {})}


class _NotFoundError(Exception):
    pass


@cache
def _schema():
    from graphql import build_schema

    return build_schema(installed("schema.graphql").read_text(), no_location=True, assume_valid=True)


def _repository(repo):
    classic = repo.rule if repo.rule and repo.rule["classic"] else None
    ref = {"refUpdateRule": classic and {"requiresLinearHistory": classic.get("linear", False)}}
    return {
        "mergeQueue": lambda _, branch: {"id": "MQ_1"} if repo.has_queue and branch == "main" else None,
        "ref": lambda _, **given: ref if given["qualifiedName"] == "refs/heads/main" else None,
        "pullRequest": lambda _, number: {"reviewDecision": repo.review_decision(number)},
    }


def _comment(forge, node):
    for repo in forge.repositories.values():
        for comment in repo.all_comments.values():
            if comment["node_id"] == node:
                return {"__typename": "IssueComment", "lastEditedAt": repo.edits.get(comment["id"])}
    raise _NotFoundError(f"Could not resolve to a node with the global id of '{node}'")
