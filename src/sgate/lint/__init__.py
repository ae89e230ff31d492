"""Finds mistakes in a pipeline that would waste an allocation, before it is submitted.

`api.lint_text` is the way in. It wraps each job in a `LintedJob`, and runs the rules that `registry` lists.
`scripts` works out the context in which each script runs, and `shell/` parses the scripts. Nothing here asks
a cluster or the store: the caller (`tools/lint.py`) passes in what it knows.

To add a rule:

1. Write a function that yields Findings, in the file of `rules/` for its topic or in a new one.
2. Call it from the function in `registry.py` for what it looks at.
3. Add its name to RULES in `model/finding.py`.
4. Give it a section in the manual's page on lint, with an example that fails and one that passes. A test runs
   both.
"""
