"""A session as chat messages within a budget: system prompt, preamble and recent turns."""
