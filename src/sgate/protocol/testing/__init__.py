"""Tests and trials as engine and runner both know them: results, the shards' queue, and failure rates."""
