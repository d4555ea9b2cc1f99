"""The agent's private folder in the box. Its conversations are kept in the ledger, so that a new box can have them."""

import hashlib
from pathlib import Path

import msgspec

from longrein.core import events as e
from longrein.core.agents import Agent
from longrein.core.errors import Fault
from longrein.environment.opening import OpenBox
from longrein.runners.acp.dialogue import Dialogue
from longrein.session.session import Session

# Transcripts grow at the end and databases by the page, so most pieces of a changed file are stored already.
PIECE_BYTES = 64 * 2**10
MAX_KEPT_BYTES = 48 * 2**20
LIST_TIMEOUT_S = 30
PRIVATE_FILE = 0o100600
_LIST = """
import json, pathlib, sys
home = pathlib.Path(sys.argv[1])
found = {str(p.relative_to(home)): p.lstat() for glob in sys.argv[2:] for p in home.glob(glob) if p.is_file()}
print(json.dumps({name: [stat.st_size, stat.st_mtime_ns] for name, stat in found.items()}))
"""

# The digests of each file's pieces.
Manifest = dict[str, list[str]]


class Home:
    def __init__(self, session: Session, box: OpenBox, agent: Agent) -> None:
        self.path = f"/tmp/longrein-agent-{session.task.id}"
        self._session, self._box, self._agent = session, box, agent
        saved = session.view(Dialogue).saved
        self._files = msgspec.json.decode(session.store.blob(saved.files.sha256), type=Manifest) if saved else {}
        self._stamps: dict[str, tuple[int, int]] = {}

    async def furnish(self, written: dict[str, str]) -> None:
        blob, login = self._session.store.blob, self._session.contract.role.login
        files = {name: b"".join(map(blob, pieces)) for name, pieces in self._files.items()}
        files |= {".keep": b""} | {name: text.encode() for name, text in written.items()}
        if login and self._agent.login:
            try:
                files[self._agent.login] = Path(login).expanduser().read_bytes()
            except OSError as error:
                raise Fault(f"Cannot read the role's login, {login}: {error.strerror}.") from None
        for name, data in files.items():
            await self._box.box.write(f"{self.path}/{name}", data, PRIVATE_FILE)

    async def save(self, conversation: str) -> None:
        """If it cannot be read or is too large, the last save stands."""
        box = self._box.box
        ran = await self._box.run([box.python, "-I", "-S", "-c", _LIST, self.path, *self._agent.keeps], LIST_TIMEOUT_S)
        try:
            stamps = msgspec.json.decode(ran.output, type=dict[str, tuple[int, int]])
            stamps.pop(self._agent.login or "", None)
            if stamps == self._stamps or sum(size for size, _ in stamps.values()) > MAX_KEPT_BYTES:
                return
            files = {name: self._files[name] for name, stamp in stamps.items() if self._stamps.get(name) == stamp}
            for name in stamps.keys() - files.keys():
                files[name] = self._stored(await box.read(f"{self.path}/{name}", MAX_KEPT_BYTES), name)
        except OSError, msgspec.DecodeError:
            return
        self._files, self._stamps = files, stamps
        self._session.record(e.Saved(conversation, self._session.put(msgspec.json.encode(files))))

    def _stored(self, data: bytes, name: str) -> list[str]:
        known = set(self._files.get(name, ()))
        pieces = (data[start : start + PIECE_BYTES] for start in range(0, len(data), PIECE_BYTES))
        digests = ((hashlib.sha256(piece).hexdigest(), piece) for piece in pieces)
        return [digest if digest in known else self._session.put(piece).sha256 for digest, piece in digests]
