"""`memengine serve`: REST, MCP, an OpenAI proxy and an inspector, in front of one `Memory`."""
