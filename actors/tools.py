"""The MCP server that an agent starts to reach its own session's tools."""
