"""HTTP for forges and CI servers: credentials, pages, caching and rate limits."""
