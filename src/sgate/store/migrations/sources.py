"""Finding runs by their source."""

_RECORD = "replace(record, ':Infinity', ':9e999')"  # Python writes Infinity, which is not JSON
_FILL = f"UPDATE runs SET content = json_extract({_RECORD}, '$.snapshot.content') WHERE json_valid({_RECORD})"

STATEMENTS = (
    "ALTER TABLE runs ADD COLUMN content TEXT",
    _FILL,
    f"""CREATE TRIGGER note_content AFTER UPDATE OF record ON runs WHEN NEW.content IS NULL
    BEGIN {_FILL} AND id = NEW.id; END""",
    "CREATE INDEX runs_by_content ON runs (content, pipeline)",
)
