"""Transcript files to messages. A format is one module, and one line in `reader.FORMATS`."""
