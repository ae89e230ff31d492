"""Triage for CI that stays where it is: GitHub Actions, Jenkins and Azure Pipelines."""
