"""Labels from rules and from an LLM: the texts that they work on, their settings, and the LLM's cache."""
