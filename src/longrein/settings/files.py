"""Reads the TOML, YAML and JSON files that people write."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any
lazy import json
lazy import tomllib

lazy import yaml

from longrein.core.errors import Problem

# A workflow of 10,000 nodes is about 2 MB.
MAX_BYTES = 16 * 2**20
MAX_VALUES = 1_000_000
MAX_DEPTH = 64
_GUESSED = (":bool", ":int", ":float", ":timestamp")
_PLAIN = re.compile(r"true|false|-?(0|[1-9]\d*)(\.(0|\d*[1-9]))?", re.IGNORECASE)


def load(path: Path) -> dict[str, Any]:
    return parse(text_of(path, MAX_BYTES), path.suffix, str(path))


def text_of(path: Path, most_bytes: int) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(most_bytes + 1)
        if len(data) > most_bytes:
            raise Problem(f"Cannot read {path}: it is larger than {most_bytes:,} bytes.")
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Problem(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        raise Problem(f"Cannot read {path}: {getattr(error, 'strerror', error)}.") from None


def parse(text: str, suffix: str, where: str) -> dict[str, Any]:
    try:
        document = _PARSERS.get(suffix.lower(), _yaml)(text)
    except (ValueError, RecursionError) as error:
        raise Problem(f"Cannot read {where}: {' '.join(str(error).split())}.") from None
    if not isinstance(document, dict | None):
        raise Problem(f"{where} must hold keys and values, not a {type(document).__name__}.")
    return document or {}


def _toml(text: str) -> Any:
    return tomllib.loads(text)


def _json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_unique)


def _yaml(text: str) -> Any:
    class Loader(yaml.CSafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
            _unique([(key.value, None) for key, _ in node.value if isinstance(key, yaml.ScalarNode)])
            _keep_as_written(_own_values(node.value))
            return super().construct_mapping(node, deep)

    try:
        depth = 0
        for event in yaml.parse(text, Loader):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > MAX_DEPTH:
                raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        return _bounded(yaml.load(text, Loader))
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>", ', "at ")) from None


def _own_values(pairs: list[Any]) -> list[Any]:
    """The parts of a mapping that are the user's data, and no setting: its keys, a node's items, a schema's words."""
    plain = {
        key.value: value.value for key, value in pairs if isinstance(key.value, str) and isinstance(value.value, str)
    }
    names = ("for_each", "item") if "id" in plain else ("enum",) if plain.get("type", "string") == "string" else ()
    return [key for key, _ in pairs] + [value for key, value in pairs if key.value in names]


def _keep_as_written(nodes: list[Any]) -> None:
    """YAML would read the version 3.10 as 3.1, and the country `no` as false."""
    seen = set()
    for node in nodes:
        if isinstance(node.value, str):
            if node.tag.endswith(_GUESSED) and not _PLAIN.fullmatch(node.value):
                node.tag = "tag:yaml.org,2002:str"
        elif node not in seen:
            seen.add(node)
            nodes += (item[1] if isinstance(item, tuple) else item for item in node.value)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A key written twice would silently drop the first value, which may be a prohibition."""
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key `{key}` is written twice")
        table[key] = value
    return table


def _bounded(document: Any) -> Any:
    """Aliases let a small file stand for an endless one."""
    pending = [document]
    for value in pending:
        pending.extend(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())
        if len(pending) > MAX_VALUES:
            raise ValueError(f"it expands to more than {MAX_VALUES:,} values")
    return document


_PARSERS: dict[str, Callable[[str], Any]] = {".toml": _toml, ".json": _json}
