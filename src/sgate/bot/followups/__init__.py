"""Slow work that no status waits for: the plan's comment, reviews, related issues and the label."""
