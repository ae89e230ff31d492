"""The database's tables, as the migrations that make them.

To change them, append a migration; never edit one that was released. A `record` column holds a type of
`sgate.model` as JSON, so a new field with a default needs no migration. SQL never looks inside a record:
the other columns repeat what queries filter on, and Python writes them.
"""

# The tables of release 0.1.0. That also had summary tables and triggers, which format 6 drops.
_FORMAT_4 = (
    """CREATE TABLE runs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        pipeline TEXT NOT NULL,
        branch TEXT,
        state TEXT NOT NULL,
        created REAL NOT NULL,
        cancel_requested INTEGER NOT NULL DEFAULT 0,
        collected INTEGER NOT NULL DEFAULT 0,
        record TEXT NOT NULL,
        repo TEXT,
        pull_request INTEGER,
        request TEXT,
        outsider INTEGER NOT NULL DEFAULT 0)""",
    "CREATE UNIQUE INDEX runs_by_request ON runs (request) WHERE request IS NOT NULL",
    "CREATE INDEX runs_by_state ON runs (state)",
    "CREATE INDEX runs_by_time ON runs (created, outsider)",
    "CREATE INDEX runs_by_branch ON runs (branch)",
    "CREATE INDEX runs_by_pull_request ON runs (pull_request) WHERE pull_request IS NOT NULL",
    """CREATE TABLE jobs (
        id INTEGER PRIMARY KEY,
        run INTEGER NOT NULL REFERENCES runs,
        name TEXT NOT NULL,
        state TEXT NOT NULL,
        reuse_key TEXT,
        fingerprint TEXT,
        record TEXT NOT NULL,
        UNIQUE (run, name))""",
    "CREATE INDEX jobs_by_reuse_key ON jobs (reuse_key, run) WHERE reuse_key IS NOT NULL",
    "CREATE INDEX jobs_by_fingerprint ON jobs (fingerprint, run) WHERE fingerprint IS NOT NULL",
    """CREATE TABLE attempts (
        run INTEGER NOT NULL REFERENCES runs,
        job TEXT NOT NULL,
        number INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (run, job, number))""",
    """CREATE TABLE test_results (
        run INTEGER NOT NULL REFERENCES runs,
        job TEXT NOT NULL,
        test TEXT NOT NULL,
        status TEXT NOT NULL,
        seconds REAL NOT NULL,
        reusable INTEGER NOT NULL,
        PRIMARY KEY (run, job, test)) WITHOUT ROWID""",
    "CREATE INDEX flaky_results ON test_results (test) WHERE status = 'flaky'",
    """CREATE TABLE latest_tests (
        pipeline TEXT NOT NULL,
        job TEXT NOT NULL,
        test TEXT NOT NULL,
        run INTEGER NOT NULL,
        status TEXT NOT NULL,
        seconds REAL,
        PRIMARY KEY (pipeline, job, test)) WITHOUT ROWID""",
    "CREATE INDEX tests_by_seconds ON latest_tests (seconds)",
    """CREATE TABLE nodes (
        cluster TEXT NOT NULL,
        name TEXT NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (cluster, name))""",
    "CREATE TABLE pauses (glob TEXT PRIMARY KEY, record TEXT NOT NULL)",
    """CREATE TABLE bot_marks (
        repo TEXT NOT NULL,
        name TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (repo, name))""",
    """CREATE TABLE bot_pulls (
        repo TEXT NOT NULL,
        number INTEGER NOT NULL,
        head TEXT NOT NULL,
        open INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (repo, number))""",
    "CREATE INDEX bot_open_pulls ON bot_pulls (repo, head) WHERE open",
    """CREATE TABLE bot_pushers (
        repo TEXT NOT NULL,
        pull INTEGER NOT NULL,
        login TEXT NOT NULL,
        PRIMARY KEY (repo, pull, login))""",
    """CREATE TABLE bot_inbox (
        repo TEXT NOT NULL,
        id INTEGER NOT NULL,
        pull INTEGER NOT NULL,
        record TEXT,
        PRIMARY KEY (repo, id))""",
    "CREATE INDEX bot_unhandled ON bot_inbox (repo, pull) WHERE record IS NOT NULL",
    """CREATE TABLE bot_orders (
        id INTEGER PRIMARY KEY,
        repo TEXT NOT NULL,
        key TEXT NOT NULL,
        pull INTEGER,
        head TEXT NOT NULL,
        unsettled INTEGER NOT NULL,
        record TEXT NOT NULL,
        UNIQUE (repo, key))""",
    "CREATE INDEX bot_orders_by_pull ON bot_orders (repo, pull)",
    "CREATE INDEX bot_orders_by_head ON bot_orders (repo, head)",
    """CREATE TABLE bot_chores (
        repo TEXT NOT NULL,
        key TEXT NOT NULL,
        record TEXT,
        PRIMARY KEY (repo, key))""",
    """CREATE TABLE bot_outbox (
        repo TEXT NOT NULL,
        key TEXT NOT NULL,
        lane INTEGER NOT NULL,
        rank INTEGER NOT NULL,
        urgency INTEGER NOT NULL,
        version INTEGER NOT NULL,
        due REAL,
        tries INTEGER NOT NULL DEFAULT 0,
        sends INTEGER NOT NULL DEFAULT 0,
        sent REAL NOT NULL DEFAULT 0,
        comment INTEGER,
        record TEXT NOT NULL,
        PRIMARY KEY (repo, key))""",
    "CREATE INDEX bot_unsent ON bot_outbox (repo, lane) WHERE due IS NOT NULL",
)

# Pauses that belong to one pipeline, finding runs by their source, and remembered failures.
_FORMAT_5 = (
    "ALTER TABLE pauses RENAME TO old_pauses",
    """CREATE TABLE pauses (
        pipeline TEXT NOT NULL,
        glob TEXT NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (pipeline, glob))""",
    "INSERT INTO pauses SELECT '', glob, record FROM old_pauses",  # '' is every pipeline
    "DROP TABLE old_pauses",
    "ALTER TABLE runs ADD COLUMN content TEXT",
    "CREATE INDEX runs_by_content ON runs (content, pipeline)",
    """CREATE TABLE known_failures (
        job TEXT NOT NULL,
        test TEXT NOT NULL,
        run INTEGER NOT NULL REFERENCES runs,
        manner TEXT NOT NULL,
        at_base INTEGER NOT NULL,
        PRIMARY KEY (job, test, run, manner, at_base)) WITHOUT ROWID""",
    """CREATE TABLE footprints (
        run INTEGER NOT NULL REFERENCES runs,
        job TEXT NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (run, job))""",
)

# The summaries of `store.summaries`. They start empty, and `Runs.catch_up` fills them and the new columns.
_FORMAT_6 = (
    *(
        f"DROP TRIGGER IF EXISTS {name}"
        for name in ("attempt_ended_by_insert", "attempt_ended_by_update", "job_concluded", "note_content")
    ),
    "DROP VIEW IF EXISTS ended_attempts",
    "DROP INDEX IF EXISTS jobs_with_trials",
    *(f"DROP TABLE IF EXISTS {name}" for name in ("allocations", "usage", "node_results")),
    "ALTER TABLE runs ADD COLUMN summarised INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX runs_to_summarise ON runs (summarised) WHERE summarised < 2",
    "ALTER TABLE jobs ADD COLUMN cluster TEXT",
    "ALTER TABLE jobs ADD COLUMN for_base INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE jobs ADD COLUMN has_trials INTEGER NOT NULL DEFAULT 0",
    "CREATE INDEX jobs_with_trials ON jobs (run) WHERE has_trials",
    """CREATE TABLE counted_attempts (
        run INTEGER, job TEXT, number INTEGER, day INTEGER, cluster TEXT, partition TEXT, outcome TEXT,
        gpu_s REAL, node_s REAL, wait_s REAL,
        PRIMARY KEY (run, job, number)) WITHOUT ROWID""",
    """CREATE TABLE usage (
        day INTEGER, cluster TEXT, partition TEXT, outcome TEXT,
        attempts INTEGER, gpu_s REAL, node_s REAL, wait_s REAL,
        PRIMARY KEY (day, cluster, partition, outcome)) WITHOUT ROWID""",
    """CREATE TABLE node_results (
        cluster TEXT, node TEXT, ended REAL, run INTEGER, job TEXT, number INTEGER, outcome TEXT,
        PRIMARY KEY (cluster, node, ended, run, job, number)) WITHOUT ROWID""",
    "CREATE INDEX node_results_by_attempt ON node_results (run, job, number)",
)

# Allocations apart from attempts, and how long each job last took.
_FORMAT_7 = (
    """CREATE TABLE allocations (
        run INTEGER NOT NULL REFERENCES runs,
        number INTEGER NOT NULL,
        queue TEXT NOT NULL,
        started REAL,
        wait_s REAL,
        record TEXT NOT NULL,
        PRIMARY KEY (run, number))""",
    "CREATE INDEX allocations_by_queue ON allocations (queue, started) WHERE wait_s IS NOT NULL",
    """CREATE TABLE job_durations (
        pipeline TEXT, job TEXT, seconds REAL NOT NULL, PRIMARY KEY (pipeline, job)) WITHOUT ROWID""",
)

# The bot's records that are found by their key alone, such as merge queues and open failures.
_FORMAT_8 = (
    """CREATE TABLE bot_records (
        repo TEXT NOT NULL,
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        live INTEGER NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (repo, kind, key))""",
    "CREATE INDEX bot_live_records ON bot_records (kind, repo) WHERE live",
)

# The default branch's history of benchmarks. A point may hold thousands of metrics, so it is compressed.
_FORMAT_9 = (
    """CREATE TABLE benchmark_histories (
        key TEXT NOT NULL,
        hardware TEXT NOT NULL,
        pipeline TEXT NOT NULL,
        job TEXT NOT NULL,
        updated REAL NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (key, hardware))""",
    """CREATE TABLE benchmark_points (
        key TEXT NOT NULL,
        hardware TEXT NOT NULL,
        position INTEGER NOT NULL,
        hash TEXT NOT NULL,
        run INTEGER NOT NULL REFERENCES runs,
        passed INTEGER NOT NULL,
        record BLOB NOT NULL,
        PRIMARY KEY (key, hardware, position))""",
    # Lists the commits without reading the pages of their records.
    "CREATE INDEX benchmark_commits ON benchmark_points (key, position, hardware, hash, run, passed)",
)

# Each test's totals, whose hours an attempt's are, and savings. `Runs.catch_up` fills them from every run.
_FORMAT_10 = (
    """CREATE TABLE counted_tests (
        pipeline TEXT, job TEXT, run INTEGER, PRIMARY KEY (pipeline, job, run)) WITHOUT ROWID""",
    """CREATE TABLE test_totals (
        pipeline TEXT, job TEXT, test TEXT,
        runs INTEGER, flakes INTEGER, failures INTEGER, first_run INTEGER, last_run INTEGER,
        PRIMARY KEY (pipeline, job, test)) WITHOUT ROWID""",
    # The defaults stay where a record is damaged.
    "ALTER TABLE counted_attempts ADD COLUMN pipeline TEXT DEFAULT ''",
    "ALTER TABLE counted_attempts ADD COLUMN name TEXT DEFAULT ''",
    "ALTER TABLE counted_attempts ADD COLUMN purpose TEXT DEFAULT 'unknown'",
    "CREATE INDEX attempts_by_day ON counted_attempts (day, pipeline, name, purpose, gpu_s, node_s, wait_s)",
    """CREATE TABLE savings (
        run INTEGER, name TEXT, pipeline TEXT, day INTEGER,
        reused_jobs INTEGER, reused_tests INTEGER, reused_gpu_s REAL, reused_node_s REAL,
        spared_waits INTEGER, spared_wait_s REAL,
        idle_gpu_s REAL, idle_node_s REAL, cut_short_gpu_s REAL, cut_short_node_s REAL,
        PRIMARY KEY (run, name)) WITHOUT ROWID""",
    "UPDATE runs SET summarised = 0",
)

OLDEST_FORMAT = 4  # no release wrote a lower one
# The statements at index N bring a database from format N to format N + 1.
MIGRATIONS = ((), (), (), _FORMAT_4, _FORMAT_5, _FORMAT_6, _FORMAT_7, _FORMAT_8, _FORMAT_9, _FORMAT_10)
