"""Works out from a log and the facts of its job why the job failed, and whose fault that is.

`api` is the way in. A log is cut down to an excerpt (`sgate.host.scan`), parsed (`parse`), matched against
known errors (`catalogue`) and judged (`diagnose`), and `verdict` puts the result together. Nothing here uses
a clock, a cluster or a database.
"""
