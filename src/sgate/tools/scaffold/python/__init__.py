"""Installs and tests a Python project."""
