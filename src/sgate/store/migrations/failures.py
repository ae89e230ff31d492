"""Failures that are remembered, so that a later one can be matched with them."""

STATEMENTS = (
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
