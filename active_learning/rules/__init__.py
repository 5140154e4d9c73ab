"""Weak supervision: a lead's rules vote on texts, and a label model weighs the votes."""
