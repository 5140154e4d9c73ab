"""The lead's own pages, behind a password. They show what the worker has prepared, so no request waits."""
