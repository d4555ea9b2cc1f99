"""Finds a provider's key. A key is only ever used at the address that it was given for."""

import os
import subprocess
from pathlib import Path

lazy import keyring

from longrein.core.config import Config, ProviderConfig
from longrein.core.contract import Model
from longrein.core.errors import Problem
from longrein.settings import models

KEYRING_SERVICE = "longrein"
COMMAND_TIMEOUT_S = 30


def address(model: Model) -> str:
    return f"{model.provider} at {model.base_url}"


def from_environment(config: Config, model: Model) -> str | None:
    provider = models.provider(config, model.provider)
    return (os.environ.get(provider.key_env, "").strip() or None) if provider.base_url == model.base_url else None


def stored(config: Config, model: Model) -> str | None:
    """A key that outlasts a reboot: from the file or command that the config names, else the system keyring."""
    own = config.providers.get(model.provider, ProviderConfig())
    if (own.key_file or own.key_command) and model.base_url == _configured_url(own, model.provider):
        try:
            if own.key_command:
                done = subprocess.run(
                    own.key_command,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    check=True,
                    timeout=COMMAND_TIMEOUT_S,
                )
                return done.stdout.decode().strip() or None
            path = Path(own.key_file or "").expanduser()
            return (path.read_text("utf-8-sig").strip() or None) if path.exists() else None
        except (OSError, subprocess.SubprocessError) as error:
            raise Problem(f"Cannot get the key of `{model.provider}`: {error}") from None
    try:
        return keyring.get_password(KEYRING_SERVICE, address(model))
    except keyring.errors.KeyringError:
        return None


def required(config: Config, model: Model) -> str:
    if not (key := from_environment(config, model) or stored(config, model)):
        raise Problem(missing(config, model))
    return key


def keep(config: Config, model: Model, key: str) -> str:
    """Stores a key durably, and says where."""
    own = config.providers.get(model.provider, ProviderConfig())
    if own.key_file:
        if model.base_url != _configured_url(own, model.provider):
            raise Problem(f'Add `base_url = "{model.base_url}"` beside `key_file`: a key is bound to its address.')
        path = Path(own.key_file).expanduser()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.chmod(0o600)
        path.write_text(key + "\n")
        return str(path)
    try:
        keyring.set_password(KEYRING_SERVICE, address(model), key)
    except keyring.errors.KeyringError:
        raise Problem(
            f"This machine has no system keyring: in config.toml, under [providers.{model.provider}], "
            'set `key_file = "PATH"` and log in again, or set `key_command`.'
        ) from None
    return "the system keyring"


def missing(config: Config, model: Model) -> str:
    variable = models.provider(config, model.provider).key_env
    if config.temporal:
        return f"The worker has no key for {model.name} at {model.base_url}: start it with {variable} for that address."
    return f"There is no key for {model.name}: set {variable}, or run `longrein login {model.provider}`."


def default_model(config: Config) -> str:
    """The model that the user named, else that of the first provider whose key is set."""
    if named := os.environ.get("LONGREIN_MODEL") or config.model:
        return named
    candidates = [
        models.resolve(config, f"{name}/{preset.default_model}")
        for name, preset in models.PRESETS.items()
        if preset.default_model
    ]
    for source in (from_environment, stored):
        for model in candidates:
            if source(config, model):
                return model.name
    raise Problem(
        "There is no model key: set ANTHROPIC_API_KEY or OPENAI_API_KEY, run `longrein login`, "
        "or name a local model with --model ollama/NAME."
    )


def _configured_url(own: ProviderConfig, provider: str) -> str:
    return (own.base_url or models.PRESETS[provider].base_url).rstrip("/")
