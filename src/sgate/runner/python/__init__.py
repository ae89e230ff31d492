"""What sgate adds to the start of a job's Python programs."""
