"""Gets a secret's value from where the user's config says that it is."""

import os
import subprocess
from pathlib import Path

from longrein.core.config import Config
from longrein.core.documents import nearest
from longrein.core.errors import Problem
from longrein.core.redaction import MIN_SECRET
from longrein.core.secrets import Secret
from longrein.settings.keys import COMMAND_TIMEOUT_S


def described(config: Config, name: str) -> Secret:
    if name not in config.secrets:
        raise Problem(f"There is no `[secrets.{name}]` in your config.toml{nearest(name, config.secrets)}")
    return config.secrets[name]


def from_environment(config: Config) -> dict[str, str]:
    found = {name: os.environ.get(secret.env or "", "").strip() for name, secret in config.secrets.items()}
    return {name: value for name, value in found.items() if value}


def read(name: str, secret: Secret, given: str | None) -> str:
    """`given` is what the submitter's environment held. Blocks. No error quotes what was read."""
    value = given or os.environ.get(secret.env or "", "")
    try:
        if secret.file:
            value = Path(secret.file).expanduser().read_text("utf-8-sig")
        elif secret.command:
            value = subprocess.run(
                secret.command, stdin=subprocess.DEVNULL, capture_output=True, check=True, timeout=COMMAND_TIMEOUT_S
            ).stdout.decode("utf-8-sig")
    except UnicodeError:
        raise Problem(f"The secret {name} is not text.") from None
    except (OSError, subprocess.SubprocessError) as error:
        raise Problem(f"Cannot get the secret {name}: {error}.") from None
    if not (value := value.strip()):
        raise Problem(f"The secret {name} has no value" + (f": set {secret.env}." if secret.env else "."))
    if len(value) < MIN_SECRET:
        raise Problem(f"The secret {name} is shorter than {MIN_SECRET} characters, too short to be found in output.")
    if "\0" in value or (secret.url and not value.isprintable()):
        raise Problem(f"The secret {name} must be one line of text.")
    return value
