"""What several commands share: options, output and the progress of a run."""
