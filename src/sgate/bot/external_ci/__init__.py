"""Triage of external CI (GitHub Actions, Jenkins and Azure Pipelines) on a repository's pull requests."""
