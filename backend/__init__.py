"""The running service: routes, store, jobs, queue and command line."""
