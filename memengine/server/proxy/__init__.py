"""`/v1/chat/completions`: an application changes its OpenAI base URL, and has memory."""
