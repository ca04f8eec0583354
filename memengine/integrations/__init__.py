"""Thin layers for other programs' agents, each behind an extra. Described in docs/integrations.md."""
