"""Removing messages wherever they went, and keeping them out."""
