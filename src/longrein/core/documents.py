"""Turns what a person or a model wrote into typed data, with errors that name the place and the fix."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
lazy import difflib

import msgspec

from longrein.core.errors import Problem


def convert[T](data: Any, kind: type[T], where: str, *, from_text: bool = False) -> T:
    """With `from_text`, a number or a truth value may be given as text, as in the query of an address."""
    try:
        return msgspec.convert(data, kind, strict=not from_text)
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at ")
        place = f" at {place.replace('$.', '')}" if place else ""
        if unknown := re.fullmatch(r"Object contains unknown field `(.*)`", message, re.DOTALL):
            hint = nearest(unknown[1], _keys(msgspec.json.schema(kind)))
            raise Problem(f"{where}: unknown key `{unknown[1]}`{place}{hint}") from None
        if message.startswith("Invalid enum value") and (key := re.search(r"(\w+)(\[\d+\])?`$", place)):
            choices = ", ".join(_choices(msgspec.json.schema(kind), key[1]))
            place += f"; it must be one of: {choices}" if choices else ""
        raise Problem(f"{where}: {message[0].lower()}{message[1:]}{place}.") from None


def nearest(word: str, known: Iterable[str]) -> str:
    """The end of a sentence about an unknown word: the closest known one, if any is close."""
    close = difflib.get_close_matches(word.lower(), sorted(set(known) - {word}), n=1)
    return f"; did you mean `{close[0]}`?" if close else "."


def _keys(schema: dict[str, Any]) -> Iterator[str]:
    for definition in schema.get("$defs", {}).values():
        yield from definition.get("properties", ())


def _choices(schema: dict[str, Any], key: str) -> list[str]:
    """The values that a key of this name may hold, alone or in a list."""
    fields = [part["properties"][key] for part in schema.get("$defs", {}).values() if key in part.get("properties", ())]
    options = [option for field in fields for option in field.get("anyOf", [field])]
    return sorted({str(value) for option in options for value in option.get("items", option).get("enum", ())})
