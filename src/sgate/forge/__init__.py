"""Talks to GitHub and Gitea behind one interface, `api.Forge`, and fetches the logs of external CI."""
