"""`unknown-account` and `account-partition`: an account that does not exist, or not for its partition."""

from __future__ import annotations

from collections.abc import Iterator

from sgate.lint.facts import Accounts
from sgate.lint.linted_job import LintedJob
from sgate.model.finding import Finding, Severity
from sgate.model.suggestions import suggest


def check_accounts(linted: LintedJob) -> Iterator[Finding]:
    """Checks the job's account, or the one that the site file gives it, against each of its partitions."""
    own, accounts = linted.job.resources.account, linted.cluster.accounts
    line = linted.yaml.at("account" if own else "partition").line
    for partition in linted.partition_names if not linted.is_local else ():
        if not (account := own or linted.site_settings(partition).account):
            continue
        named = f"{account!r}" if own else f"{account!r}, which the site file gives to {partition},"
        is_unknown = accounts.parents and account.lower() not in accounts.parents
        if is_unknown and (own or accounts.enforced):
            message = f"The account {named} is not one of cluster {linted.cluster.settings.name}."
            severity = Severity.ERROR if accounts.enforced else Severity.WARNING
            yield Finding("unknown-account", severity, line, message, suggest(account, accounts.parents))
        if fix := _fix_if_barred(account.lower(), partition, accounts):
            if not (is_unknown and accounts.enforced):
                message = f"The account {named} may not use partition {partition}."
                yield Finding("account-partition", Severity.ERROR, line, message, fix, key=partition)
        elif own and (other := _other_partition_of(linted, own, partition)):
            message = (
                f"The site file gives the account {own!r} to partition {other}, "
                f"and {linted.site_settings(partition).account!r} to {partition}."
            )
            fix = "Remove `account`: each partition then gets its own."
            yield Finding("account-partition", Severity.WARNING, line, message, fix, key=partition)


def _fix_if_barred(account: str, partition: str, accounts: Accounts) -> str | None:
    """The fix if Slurm bars this account from the partition. An account inherits what its parents may do."""
    lineage = [account]
    while (parent := accounts.parents.get(lineage[-1])) and parent not in lineage:
        lineage.append(parent)
    allowed = accounts.allowed.get(partition)
    if allowed and not set(lineage).intersection(allowed):
        return f"Use one of the accounts that it allows: {', '.join(sorted(allowed)[:12])}."
    if not allowed and set(lineage).intersection(accounts.denied.get(partition, ())):
        return "The partition denies it. Use another account or partition."
    own = accounts.own_partitions.get(account, [""])
    if accounts.enforced and "" not in own and partition.lower() not in own:
        return f"With this account you may use: {', '.join(sorted(own))}."
    return None


def _other_partition_of(linted: LintedJob, account: str, partition: str) -> str | None:
    """The other partition to which the site file gives this account, if it gives this partition another.

    That is only a hint of a mistake, so it does not count where Slurm says that the pair is right.
    """
    given, accounts = linted.site_settings(partition).account, linted.cluster.accounts
    if not given or given.lower() == account.lower() or accounts.enforced or partition in accounts.allowed:
        return None
    site = linted.cluster.settings.partitions
    owners = (name for name in site if (site[name].account or "").lower() == account.lower())
    return next(owners, None)
