"""The client for GitHub and GitHub Enterprise, with an App's login and check runs."""
