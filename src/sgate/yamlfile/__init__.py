"""Reads YAML files into checked values, with every error at its line."""
