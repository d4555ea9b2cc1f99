"""Turns `provider/model` into an API and an address. Addresses come only from the user's config or environment."""

import os
from typing import NamedTuple

from longrein.core.config import Config, ModelConfig, ProviderConfig
from longrein.core.contract import Model
from longrein.core.documents import nearest
from longrein.core.errors import Problem

APIS = ("messages", "responses", "chat")
FORGE = "github"


class Provider(NamedTuple):
    api: str
    base_url: str
    key_env: str = ""
    url_env: str = ""
    default_model: str = ""


PRESETS = {
    "anthropic": Provider(
        "messages", "https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "claude-sonnet-5-6"
    ),
    "openai": Provider("responses", "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL", "gpt-6.2-sol"),
    "chat": Provider("chat", "https://api.openai.com/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "ollama": Provider("chat", "http://127.0.0.1:11434/v1"),
    "openrouter": Provider("chat", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY", "", "openrouter/auto"),
    "deepseek": Provider("chat", "https://api.deepseek.com", "DEEPSEEK_API_KEY", "", "deepseek-chat"),
    "gemini": Provider(
        "chat", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY", "", "gemini-pro-latest"
    ),
    # No model is behind it: it is here so that its token is found, kept and bound like any other key.
    FORGE: Provider("chat", "https://api.github.com", "GITHUB_TOKEN", "GITHUB_API_URL"),
    "groq": Provider("chat", "https://api.groq.com/openai/v1", "GROQ_API_KEY"),
}


def provider(config: Config, name: str) -> Provider:
    """A provider as the user has it: the environment over their config over the preset."""
    if name not in PRESETS and name not in config.providers:
        known = [known for known in (*PRESETS, *config.providers) if known != FORGE]
        raise Problem(f"There is no provider `{name}` (there are {', '.join(known)}){nearest(name, known)}")
    preset, own = PRESETS.get(name, Provider("chat", "")), config.providers.get(name, ProviderConfig())
    base_url = os.environ.get(preset.url_env) or own.base_url or preset.base_url
    if not base_url.startswith(("http://", "https://")):
        raise Problem(f"The address of provider `{name}` must start with http:// or https://, and is `{base_url}`.")
    if own.api not in (None, *APIS):
        raise Problem(f"The `api` of provider `{name}` must be one of {', '.join(APIS)}.")
    key_env = own.key_env or preset.key_env
    return preset._replace(api=own.api or preset.api, base_url=base_url.rstrip("/"), key_env=key_env)


def resolve(config: Config, name: str) -> Model:
    if name.partition("/")[0].lower() == FORGE:
        raise Problem(f"`{name}` is not a model: `{FORGE}` is only for issues and pull requests.")
    return endpoint(config, name)


def endpoint(config: Config, name: str) -> Model:
    """Anything that takes a key: a model, or the forge."""
    prefix, _, model = name.partition("/")
    if not model:
        raise Problem(f"A model is named `provider/model`, as in `anthropic/claude-sonnet-5-6`, and not `{name}`.")
    found = provider(config, prefix.lower())
    # A server of the user's own that speaks Chat Completions often has no keys.
    own_server = prefix == "chat" and found.base_url != PRESETS["chat"].base_url
    needs_key = bool(found.key_env) and not own_server
    return Model(
        f"{prefix.lower()}/{model}", found.api, found.base_url, needs_key, config.models.get(name, ModelConfig())
    )
