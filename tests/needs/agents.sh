# Third-party agents at pinned versions. Each has a folder of its own, and tests use no other copy.
system_packages node:nodejs npm:npm
agent() {
    [ -x "$tools/$1/bin/$2" ] || npm install --silent --global --prefix "$tools/$1" "$3" >&2
}
agent codex codex-acp @zed-industries/codex-acp@0.16.0
if [[ " $* " == *" opt_in "* ]]; then
    agent opencode opencode opencode-ai@1.19.6
    agent claude claude-agent-acp @agentclientprotocol/claude-agent-acp@0.119.2
fi
