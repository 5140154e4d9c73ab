"""The steps of the lead's workflow, from guidelines to the export."""
