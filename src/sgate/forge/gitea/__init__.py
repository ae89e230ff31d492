"""The client for Gitea."""
