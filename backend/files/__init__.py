"""Users' files of texts, read and written."""
