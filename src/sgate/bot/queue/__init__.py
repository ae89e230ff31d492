"""The merge queue of `/bot merge`: it tests pull requests together, and merges only what passed."""
