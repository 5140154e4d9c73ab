"""A project's model: what it is asked, how it learns, and what it suggests."""
