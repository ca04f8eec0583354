"""The keyword and vector indexes, kept in step with the store."""
