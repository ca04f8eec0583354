"""Talking to an OpenAI-compatible server: the client, the summariser that uses it, and `ask`."""
