"""What the commands need besides a run: doctor, gc, lint, the plan's preview, reports and the LLM."""
