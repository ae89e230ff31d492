"""Makes the first pipeline for `sgate init`, from a project's files. None of the project's code is run."""
