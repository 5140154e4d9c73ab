"""Tagging spans in text with a conditional random field, in numpy."""
