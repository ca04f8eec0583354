"""SQLite: the archive, the summaries, and the rows that the indexes are made from. All SQL lives here."""
