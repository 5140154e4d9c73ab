"""A real Label Studio on loopback, with a filled project and simulated annotators."""
