"""Reads the pipeline files of other CI systems, and converts them to sgate's."""
