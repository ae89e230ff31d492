import sqlite3

import pytest

from sgate.model.errors import InputError, SgateError
from sgate.model.revision import Snapshot
from sgate.model.run import Run
from sgate.model.run import TestRecord as Record
from sgate.store.home import Home
from sgate.store.schema import MIGRATIONS
from sgate.store.store import Store


def add_run(store, branch="main", pipeline="p"):
    return store.runs.add(Run(pipeline, "sgate.yml", Snapshot("t", "c", "/", branch=branch), created=1), [])


def test_file_is_versioned_and_never_uses_wal():
    add_run(Store())
    connection = sqlite3.connect(Home.find().database)
    assert connection.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
    assert connection.execute("PRAGMA journal_mode").fetchone() == ("delete",)


def test_newer_format_is_refused_untouched():
    Store().close()
    sqlite3.connect(Home.find().database).execute("PRAGMA user_version = 99")
    before = Home.find().database.read_bytes()
    with pytest.raises(InputError, match="newer sgate"):
        Store()
    assert Home.find().database.read_bytes() == before


def test_damaged_file_is_named():
    Home.find().database.write_text("not a database, though long enough to seem one" * 9)
    with pytest.raises(SgateError, match=r"state\.sqlite"):
        Store()


def test_names_need_not_be_unicode():
    store = Store()
    assert store.runs.find(add_run(store, branch="caf\udce9").id).snapshot.branch == "caf\udce9"


def test_duration_survives_a_failure_and_a_reuse():
    store = Store()
    for status, seconds in [("passed", 5), ("failed", 900), ("reused", 0)]:
        store.tests.record(add_run(store), "job", [Record("t", status, seconds, False)])
    assert store.tests.durations("p", "job") == {"t": 5}


def test_format_from_before_the_first_release_is_refused_untouched():
    sqlite3.connect(Home.find().database).execute("PRAGMA user_version = 3")
    before = Home.find().database.read_bytes()
    with pytest.raises(InputError, match=r"format 3, from a build before the first release.*Set SGATE_HOME"):
        Store()
    assert Home.find().database.read_bytes() == before
