"""Quotes names from a project's files for the commands of its pipeline."""

from __future__ import annotations

import shlex


def shell_words(*words: str) -> str:
    """The words, quoted so that neither the shell nor the pipeline's `${{ }}` reads anything into them."""
    return shlex.join(words).replace("${{", "$''{{")
