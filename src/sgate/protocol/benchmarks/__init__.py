"""What engine and runner share about benchmarks: settings, results, and the rule that compares two sides."""
