"""The limits of an attempt: time, memory and ulimits."""
