"""Images on their way to a model."""

import base64
import re

# The strictest provider takes 5 MB of base64.
MAX_IMAGE_BYTES = 3_750_000
MAX_IMAGES_PER_CALL = 8
# Providers scale an image down until it costs about this much.
IMAGE_TOKENS = 1600
# In a request's JSON. Within a text the quotes would be escaped, so no text matches.
_EMBEDDED = re.compile(rb'":"(?:data:image/\w+;base64,|image/\w+","data":")[A-Za-z0-9+/=]+')
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


def media_type(data: bytes) -> str | None:
    """By its first bytes, since providers reject an image whose stated type is wrong. None for any other content."""
    return next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)


def encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def data_url(data: bytes) -> str:
    return f"data:{media_type(data)};base64,{encoded(data)}"


def sendable(data: bytes) -> bool:
    return len(data) <= MAX_IMAGE_BYTES and media_type(data) is not None


def tokens_in(request: bytes, bytes_per_token: int) -> int:
    """An estimate for a request's JSON, in which an image counts as one, and not as the text of its base64."""
    text, count = _EMBEDDED.subn(b"", request)
    return len(text) // bytes_per_token + count * IMAGE_TOKENS
