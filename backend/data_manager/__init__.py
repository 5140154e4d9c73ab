"""What we add to a project's Data Manager: columns and tabs."""
