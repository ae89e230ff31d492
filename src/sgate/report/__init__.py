"""Renders runs, plans, verdicts and lint's findings as text, JSON, Markdown, JUnit or HTML.

Whatever came from a log, a pipeline file or an LLM must stay text: `formatting` has the helpers for that.
"""
