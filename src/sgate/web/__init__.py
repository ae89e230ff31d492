"""The HTTP side of `sgate serve`: read-only pages, their JSON, metrics and the webhook route."""
