"""Turns what a tool returned into a result. Whatever it says, it is only data."""

import base64

import msgspec
from mcp import types

from longrein.session.verb import Result


def result(returned: types.CallToolResult) -> Result:
    parts = list(map(_text, returned.content))
    if returned.structured_content is not None and not parts:
        parts = [msgspec.json.encode(returned.structured_content).decode()]
    images = tuple(base64.b64decode(block.data) for block in returned.content if isinstance(block, types.ImageContent))
    return Result("\n".join(parts), "error" if returned.is_error else "ok", images=images)


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ImageContent():
            return f"[{block.mime_type}]"
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
        case types.EmbeddedResource(resource=resource):
            return f"[{resource.uri} is binary, and is not shown]"
    return f"[{block.mime_type} is not shown]"
