"""The database's format. To change it, append a migration; never edit one that was released.

A `record` column holds a type of `sgate.model` as JSON, so a new field with a default needs no migration.
The other columns repeat what queries filter on.
"""

from sgate.store.migrations import bot, failures, origins, overview, pauses, runs, sources

MIGRATIONS = (
    runs.STATEMENTS,
    origins.STATEMENTS,
    bot.STATEMENTS,
    overview.STATEMENTS,
    (*pauses.STATEMENTS, *sources.STATEMENTS, *failures.STATEMENTS),
)
