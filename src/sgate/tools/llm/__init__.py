"""Gathers what the LLM is shown, asks it, and keeps its answers."""
