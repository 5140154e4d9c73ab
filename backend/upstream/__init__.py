"""Taking the suggestions from another ML backend."""
