"""Pauses that belong to one pipeline."""

STATEMENTS = (
    "ALTER TABLE pauses RENAME TO old_pauses",
    """CREATE TABLE pauses (
        pipeline TEXT NOT NULL,
        glob TEXT NOT NULL,
        record TEXT NOT NULL,
        PRIMARY KEY (pipeline, glob))""",
    "INSERT INTO pauses SELECT '', glob, record FROM old_pauses",  # '' is every pipeline
    "DROP TABLE old_pauses",
)
