"""Works out what a run would do, for `sgate plan`."""
