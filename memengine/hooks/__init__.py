"""Hooks for coding agents. Each event is a new process, so what is slow is imported only when it is needed."""
