"""From a question to text: reading it, ranking, the coverage check, and packing."""
