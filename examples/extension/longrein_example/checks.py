"""A check: `longrein run … --check '@valid_json settings.json'`."""

import json

from longrein import Candidate


async def valid_json(candidate: Candidate, *paths: str) -> str | None:
    for path in paths:
        try:
            json.loads(await candidate.read(path))
        except ValueError as error:
            return f"{path} is not JSON: {error}"
    return None
