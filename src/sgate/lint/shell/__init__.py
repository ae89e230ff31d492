"""Reads bash scripts with tree-sitter: their syntax, commands and variables. The rules are in `rules/`."""
