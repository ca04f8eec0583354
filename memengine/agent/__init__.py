"""Memory tools for a model to call, and an agent loop that uses them. Described in docs/agents.md."""

from memengine.agent.loop import Agent
from memengine.agent.prompt import SYSTEM_PROMPT, TOOL_NAMES
from memengine.agent.tools import Tools

__all__ = ["SYSTEM_PROMPT", "TOOL_NAMES", "Agent", "Tools"]
