"""The order in which Label Studio serves tasks."""
