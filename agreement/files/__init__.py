"""Reading Label Studio exports and tables."""

from agreement.files.reader import read_files

__all__ = ["read_files"]
