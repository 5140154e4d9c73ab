"""Watching over the people: rubber-stamping, canaries and anchoring."""
