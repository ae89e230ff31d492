"""What a run would do, as text, JSON or Markdown."""
