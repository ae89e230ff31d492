"""Opens the database, and gathers the objects that read and write its tables."""

from __future__ import annotations

from sgate.store.allocations import Allocations
from sgate.store.benchmarks import Benchmarks
from sgate.store.database import Database
from sgate.store.failures import Failures
from sgate.store.home import Home
from sgate.store.nodes_and_pauses import Nodes, Pauses
from sgate.store.runs import Runs
from sgate.store.test_history import TestHistory


class Store:
    """One connection to sgate's state, with an attribute for each group of tables.

    Opening it brings the database up to date. Each thread needs its own.
    """

    def __init__(self, home: Home | None = None, background: bool = False) -> None:
        self.home = home or Home.find()
        self.database = database = Database(self.home.database, background)
        self.runs = Runs(database)
        self.allocations = Allocations(database)
        self.tests = TestHistory(database)
        self.failures = Failures(database)
        self.benchmarks = Benchmarks(database)
        self.nodes = Nodes(database)
        self.pauses = Pauses(database)
        self.transaction = database.transaction
        self.close = database.close
        self.runs.catch_up()
