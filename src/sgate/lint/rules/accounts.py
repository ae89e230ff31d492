"""`unknown-account` and `account-partition`."""

from __future__ import annotations

from collections.abc import Iterator

from sgate.lint.knowledge import Accounts
from sgate.lint.subject import Subject
from sgate.model.finding import Finding, Severity
from sgate.model.suggestions import suggest


def check_accounts(subject: Subject) -> Iterator[Finding]:
    own, accounts = subject.job.resources.account, subject.cluster.accounts
    line = subject.place.at("account" if own else "partition").line
    for partition in subject.partition_names if not subject.is_local else ():
        if not (account := own or subject.site(partition).account):
            continue
        named = f"{account!r}" if own else f"{account!r}, which the site file gives to {partition},"
        is_unknown = accounts.parents and account.lower() not in accounts.parents
        if is_unknown and (own or accounts.enforced):
            message = f"The account {named} is not one of cluster {subject.cluster.settings.name}."
            severity = Severity.ERROR if accounts.enforced else Severity.WARNING
            yield Finding("unknown-account", severity, line, message, suggest(account, accounts.parents))
        if fix := _barred(account.lower(), partition, accounts):
            if not (is_unknown and accounts.enforced):
                message = f"The account {named} may not use partition {partition}."
                yield Finding("account-partition", Severity.ERROR, line, message, fix, subject=partition)
        elif own and (tied := _tied_elsewhere(subject, own, partition)):
            message = (
                f"The site file gives the account {own!r} to partition {tied}, "
                f"and {subject.site(partition).account!r} to {partition}."
            )
            fix = "Remove `account`: each partition then gets its own."
            yield Finding("account-partition", Severity.WARNING, line, message, fix, subject=partition)


def _barred(account: str, partition: str, accounts: Accounts) -> str | None:
    """The cure, if the pair is wrong. An account inherits what its parents may do."""
    line = [account]
    while (parent := accounts.parents.get(line[-1])) and parent not in line:
        line.append(parent)
    allowed = accounts.allowed.get(partition)
    if allowed and not set(line).intersection(allowed):
        return f"Use one of the accounts that it allows: {', '.join(sorted(allowed)[:12])}."
    if not allowed and set(line).intersection(accounts.denied.get(partition, ())):
        return "The partition denies it. Use another account or partition."
    own = accounts.own_partitions.get(account, [""])
    if accounts.enforced and "" not in own and partition.lower() not in own:
        return f"With this account you may use: {', '.join(sorted(own))}."
    return None


def _tied_elsewhere(subject: Subject, account: str, partition: str) -> str | None:
    """Only a guess, so the cluster's own word that the pair is right beats it."""
    given, accounts = subject.site(partition).account, subject.cluster.accounts
    if not given or given.lower() == account.lower() or accounts.enforced or partition in accounts.allowed:
        return None
    site = subject.cluster.settings.partitions
    return next(
        (name for name, each in site.items() if (each.account or "").lower() == account.lower()), None
    )
