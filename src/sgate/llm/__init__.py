"""The optional language model (LLM): explains a failure or reviews a change, with its citations checked."""
