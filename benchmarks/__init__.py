"""Benchmarks over the public interface. Run them from the repository's root: `python -m benchmarks.NAME`."""
