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
    inherited = Project(**{key: getattr(config, key) for key in Project.__struct_fields__})
    return msgspec.structs.replace(inherited, **{key: getattr(own, key) for key in written})
