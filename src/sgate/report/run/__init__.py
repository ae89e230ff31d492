"""A run as text, JSON, JUnit, Markdown or HTML, and its progress in a terminal."""
