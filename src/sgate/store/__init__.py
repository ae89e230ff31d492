"""All that sgate keeps between commands: the state folder, and the SQLite database in it.

Start at `store.Store`, which has one object for each group of tables. `schema` defines the tables.
"""
