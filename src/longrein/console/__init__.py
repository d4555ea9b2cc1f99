"""The web front and the MCP server. They call the client, and hold no rules."""
