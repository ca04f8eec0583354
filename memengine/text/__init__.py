"""Pure functions on text and times, shared by every layer above."""
