"""Files into the archive, and the archive into a file."""
