# The two reference servers of the Model Context Protocol.
system_packages node:nodejs npm:npm
[ -x "$tools/mcp/bin/mcp-server-filesystem" ] || npm install --silent --global --prefix "$tools/mcp" \
    @modelcontextprotocol/server-everything@2026.8.31 @modelcontextprotocol/server-filesystem@2026.8.31 >&2
