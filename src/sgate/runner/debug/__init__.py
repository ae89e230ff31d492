"""`--debug`: keeping a failed attempt, and opening a shell in it."""
