"""An attempt's copy of the source: filling it, keeping the job inside it, and saving its artifacts."""
