"""The optional language model (LLM): explains a failure or reviews a change, with its citations checked.

This package asks and reads. `tools.llm` gathers and masks what the LLM is shown.
"""
