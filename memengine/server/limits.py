"""What clients may ask of the server. docs/server.md states each of these."""

MEGABYTE = 2**20

BODY_BYTES = 32 * MEGABYTE
"""Of one request. A chat request may hold pictures."""

UPLOAD_BYTES = 1024 * MEGABYTE
"""Of a file to import, which waits on disk."""

HELD_BYTES = 256 * MEGABYTE
"""The bodies of all requests in flight, but for uploads."""

REQUESTS = 256
"""In flight."""

TRANSFERS = 4
"""Imports, exports and calls on the whole store, at once."""

IDLE_SECONDS = 60
"""A client that neither sends its body nor takes its reply for so long is dropped."""

MESSAGES = 10_000
"""In one call."""

PAGE = 1_000
TOKENS = 1_000_000
NAME_LENGTH = 500

MEMORY_SECONDS = 20
"""How long the proxy waits for memory before it goes on without. The first request may have to load the models."""

SHUTDOWN_SECONDS = 120
"""How long requests in flight are given after SIGTERM."""
