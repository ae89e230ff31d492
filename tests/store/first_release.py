"""A database of format 4, and the writes that release 0.1.0 makes to it."""

import contextlib
import sqlite3
from dataclasses import replace

from sgate.protocol import codec
from tests.compatibility.archive import STATES, unpack


class FirstRelease:
    """Stands for that release's `Store`. The tables and triggers are those of its stored state, emptied."""

    def __init__(self, home, scratch):
        stored = unpack(STATES / "0.1.0" / "home.tar.xz", scratch / "stored") / "state.sqlite"
        with contextlib.closing(sqlite3.connect(stored)) as source:
            schema = source.execute("SELECT sql FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'").fetchall()
        home.root.mkdir(parents=True, exist_ok=True)
        self.home, self.runs, self.connection = home, self, sqlite3.connect(home.database)
        self.connection.executescript(
            ";".join(["PRAGMA synchronous = OFF", *(sql for (sql,) in schema), "PRAGMA user_version = 4"])
        )

    def add(self, run, jobs):
        run_id = self.connection.execute(
            """INSERT INTO runs (pipeline, branch, state, created, repo, outsider, record)
            VALUES (?, ?, ?, ?, ?, ?, '')""",
            (run.pipeline, run.snapshot.branch, run.state.value, run.created, run.repo, run.of_outsider),
        ).lastrowid
        run = replace(run, id=run_id, key=f"{run_id}-old")
        self.save(run, jobs, ())
        return run

    def save(self, run, jobs, attempts):
        with self.connection as connection:
            sql = "UPDATE runs SET state = ?, record = ? WHERE id = ?"
            connection.execute(sql, (run.state.value, codec.dumps(run), run.id))
            connection.executemany(
                """INSERT INTO jobs (run, name, state, record) VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT (run, name) DO UPDATE SET state = ?3, record = ?4""",
                [(run.id, job.name, job.state.value, codec.dumps(job)) for job in jobs],
            )
            connection.executemany(
                "INSERT OR REPLACE INTO attempts VALUES (?, ?, ?, ?)",
                [(run.id, attempt.job, attempt.number, codec.dumps(attempt)) for attempt in attempts],
            )
