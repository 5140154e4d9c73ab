"""What annotators did to the suggestions that they saw."""
