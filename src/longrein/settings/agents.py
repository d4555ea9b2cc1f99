"""How to start each agent that speaks the Agent Client Protocol."""

import json
import shlex
import shutil

from msgspec.structs import replace

from longrein.core.agents import Agent
from longrein.core.config import Config
from longrein.core.contract import Model
from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.role import Role

PACKAGES = {
    "codex": "@zed-industries/codex-acp",
    "claude": "@agentclientprotocol/claude-agent-acp",
    "opencode": "opencode-ai",
}
# A reply reaches the agent only when it is whole, which can take many minutes.
PATIENCE_MS = 3_600_000
SDK_VARIABLES = {
    "ANTHROPIC_BASE_URL": "{gateway}",
    "OPENAI_BASE_URL": "{gateway}/v1",
    **dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), "{key}"),
}


def of_role(config: Config, role: Role, model: Model | None) -> Agent:
    """With no model, the agent uses its own login. The user's config lays its keys over a preset's."""
    name = role.agent if isinstance(role.agent, str) else ""
    if name in PACKAGES or name in config.agents:
        known = {"codex": _codex, "claude": _claude, "opencode": _opencode}
        preset, own = known[name](model) if name in known else Agent(), config.agents.get(name, Agent())
        given = {key: getattr(own, key) for key in Agent.__struct_fields__ if getattr(own, key)}
        agent = replace(preset, **given | {"env": preset.env | own.env, "files": preset.files | own.files})
    else:
        agent = Agent(_words(name) if name else tuple(role.agent))
    return replace(agent, env=SDK_VARIABLES | agent.env) if model else agent


def check(config: Config, role: Role, models: list[Model], path: str) -> None:
    """A Problem if this role's agent could not work."""
    agent = of_role(config, role, None)
    if not agent.command:
        raise Problem(f"The role `{role.name}` has the runner `acp`, so it needs an `agent` with a command.")
    program = agent.command[0]
    if config.image is None and "/" not in program and not shutil.which(program, path=path):
        package = PACKAGES.get(str(role.agent))
        advice = f": npm install --global {package}" if package else nearest(program, [*PACKAGES, *config.agents])
        raise Problem(f"The agent's program `{program}` is not on your PATH{advice}")
    if role.redact:
        raise Problem(f"The role `{role.name}` has `redact`, which cannot be applied to what another agent reads.")
    if role.login and not agent.login:
        raise Problem(f"The role `{role.name}` has a `login`, but its agent's config does not say where that goes.")
    for model in [] if role.login else models:
        if agent.apis and model.api not in agent.apis:
            raise Problem(
                f"`{role.agent}` speaks only the {' or '.join(agent.apis)} API, and {model.name} is on {model.api}; "
                "choose another with --model."
            )


def _words(command: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(command))
    except ValueError as error:
        raise Problem(f"The agent's command `{command}` cannot be read: {error}.") from None


def _codex(model: Model | None) -> Agent:
    # Its own sandbox cannot start inside a box. With `untrusted` it asks before most commands and edits.
    lines = ['sandbox_mode = "danger-full-access"', 'approval_policy = "untrusted"', 'web_search = "disabled"']
    lines += ["analytics.enabled = false", "features.plugins = false"]
    if model:
        provider = 'name = "Longrein", base_url = "{gateway}/v1", env_key = "OPENAI_API_KEY", wire_api = "responses"'
        lines += [f"model = {json.dumps(model.id)}", 'model_provider = "longrein"']
        lines += [f"model_providers.longrein = {{ {provider}, stream_idle_timeout_ms = {PATIENCE_MS} }}"]
    files = {"config.toml": "\n".join(lines)}
    return Agent(("codex-acp",), {"CODEX_HOME": "{home}"}, files, ("responses",), ("sessions/**/*",), "auth.json")


def _claude(model: Model | None) -> Agent:
    env = {
        "CLAUDE_CONFIG_DIR": "{home}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "ENABLE_TOOL_SEARCH": "false",
        "API_TIMEOUT_MS": str(PATIENCE_MS),
        **({"ANTHROPIC_MODEL": "{model}"} if model else {}),
    }
    return Agent(("claude-agent-acp",), env, {}, ("messages",), ("projects/**/*",), ".credentials.json", "default")


def _opencode(model: Model | None) -> Agent:
    config: dict[str, object] = {"permission": {"edit": "ask", "bash": "ask"}, "snapshot": False, "share": "disabled"}
    if model:
        sdk = {"messages": "anthropic", "responses": "openai", "chat": "openai-compatible"}[model.api]
        options = {"baseURL": "{gateway}/v1", "apiKey": "{key}", "timeout": PATIENCE_MS}
        provider = {"npm": f"@ai-sdk/{sdk}", "options": options, "models": {model.id: {}}}
        config |= {"provider": {"longrein": provider}, "enabled_providers": ["longrein"]}
        config |= dict.fromkeys(("model", "small_model"), f"longrein/{model.id}")
    switches = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
    env = {
        **{f"OPENCODE_DISABLE_{switch}": "1" for switch in switches},
        **{f"XDG_{kind}_HOME": f"{{home}}/{kind.lower()}" for kind in ("DATA", "CONFIG", "STATE", "CACHE")},
        "OPENCODE_CONFIG_CONTENT": json.dumps(config),
    }
    return Agent(
        ("opencode", "acp"), env, {}, (), ("data/opencode/*.db", "data/opencode/*.db-wal"), "data/opencode/auth.json"
    )
