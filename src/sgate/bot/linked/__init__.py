"""Fetches commits' submodules and Git LFS files for the bot, which decides where the token may go."""
