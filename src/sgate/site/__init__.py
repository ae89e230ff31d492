"""The site file: the operator's clusters, secrets, server and repositories."""
