"""Loads the user's config and lays a project's over it."""

from pathlib import Path

import msgspec

from longrein.core.config import Config, Project
from longrein.core.documents import convert
from longrein.core.errors import Problem
from longrein.settings import files
from longrein.settings.places import PROJECT_FOLDER, Places


def user_config(places: Places) -> Config:
    path = places.config / "config.toml"
    return convert(files.load(path), Config, str(path)) if path.exists() else Config()


def project_settings(config: Config, root: Path) -> Project:
    path = root / PROJECT_FOLDER / "config.toml"
    written = files.load(path) if path.exists() else {}
    for key in written:
        if key in Config.__struct_fields__ and key not in Project.__struct_fields__:
            raise Problem(f"{path}: `{key}` can only be set in your own config.toml, not in a project's.")
    own = convert(written, Project, str(path))
    if own.box == "host":
        raise Problem(f'{path}: `box = "host"` can only be set in your own config.toml, not in a project\'s.')
    inherited = Project(**{key: getattr(config, key) for key in Project.__struct_fields__})
    limits = {key: getattr(own.box_limits, key) for key in written.get("box_limits", ())}
    changes = {key: getattr(own, key) for key in written}
    return msgspec.structs.replace(
        inherited, **changes | {"box_limits": msgspec.structs.replace(config.box_limits, **limits)}
    )
