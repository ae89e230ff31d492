"""A job's services: starting them, and telling when they are ready."""
