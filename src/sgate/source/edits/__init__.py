"""Tells which tests a change adds or edits: one file for each test framework."""
