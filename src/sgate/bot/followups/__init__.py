"""Follow-ups, the slow work that no status waits for: the plan's comment, reviews, issues and the label."""
