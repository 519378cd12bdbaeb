"""Files become plain data that remembers where it was written."""
