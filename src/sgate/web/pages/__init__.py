"""One file for each group of pages. Each page is also served as JSON."""
