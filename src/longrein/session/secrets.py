"""The secret values that a session knows, and how they are kept out of all that it shows, records and delivers."""

import asyncio
import os
from contextlib import suppress
from functools import cache, partial
from typing import Any

from longrein.core.errors import Problem
from longrein.core.redaction import MARK, MARKER, Redactor
from longrein.core.secrets import address
from longrein.environment import locks
from longrein.session.verb import Use, Verb
from longrein.settings import keys, secrets
from longrein.settings.places import Places
from longrein.store import Store
lazy from longrein.session.session import Session

MAX_RESTORED_BYTES = 32 * 2**20


class Secrets:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._read: dict[str, str] = {}
        self._redactor: tuple[set[str], Redactor] | None = None

    async def value(self, name: str) -> str:
        """The value, which is redacted from here on. A Problem if it cannot be had."""
        if name not in self._read:
            services = self._session.services
            secret, given = secrets.described(services.config, name), services.given(self._session.task, address(name))
            self._read[name] = await asyncio.to_thread(secrets.read, name, secret, given)
        return self._read[name]

    async def recall_key(self) -> None:
        """A session that resumes makes calls before it asks the model, and must know the key by then."""
        session = self._session
        for model in session.contract.fallbacks[:1]:
            with suppress(Problem):
                await session.services.key(session.task, model)

    @property
    def redact(self) -> Redactor:
        session, services = self._session, self._session.services
        addresses = (*map(keys.address, session.contract.keyed), *map(address, services.config.secrets))
        values = {*self._read.values(), *filter(None, (services.given(session.task, each) for each in addresses))}
        if not self._redactor or self._redactor[0] != values:
            salted = partial(salt, services.places, services.store)
            self._redactor = values, Redactor(values, session.contract.role.redact, salted)
        return self._redactor[1]

    async def restored(self, use: Use, verb: Verb, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments of a call that writes a file, with each marker turned back into what that file holds."""
        if verb.effect == "read" or verb.makes_calls or not (markers := MARKER.findall(repr(arguments))):
            return arguments
        data = b""
        if verb.writes:
            with suppress(OSError):
                data = await (await use.session.box()).box.read(use.path(arguments[verb.writes]), MAX_RESTORED_BYTES)
        originals = {marker: marker for marker in MARKER.findall(data.decode("latin-1"))} | self.redact.originals(data)
        for marker in markers:
            if marker not in originals:
                raise Problem(
                    f"{marker} stands for text that is withheld from you. It can only stay where it is, in an `edit` "
                    "or a `write` of the file that holds it."
                )
        texts = {name: text for name, text in arguments.items() if isinstance(text, str)}
        return arguments | {name: MARKER.sub(lambda found: originals[found[0]], text) for name, text in texts.items()}

    def leaks(self, old: str, new: str) -> list[str]:
        """The files to which a change adds a known secret. Blocks."""
        objects, found = self._session.objects, []
        for change in objects.changes(old, new) if (known := self.redact.known) else ():
            after = change.path.encode(errors="replace") + (objects.read(change.new.id) if change.new else b"")
            if change.new and (held := [form for form in known if form in after]):
                before = change.path.encode(errors="replace") + objects.read(change.old.id) if change.old else b""
                if any(after.count(form) > before.count(form) for form in held):
                    found.append(change.path)
        return found

    def overwritten(self, old: str, new: str) -> list[str]:
        """The files in which a change puts a marker in the place of what it stands for. Blocks."""
        objects, found = self._session.objects, []
        for path, before, after in objects.changes(old, new):
            if before and after and MARK.encode() in (data := objects.read(after.id)):
                withheld = self.redact.originals(objects.read(before.id))
                if any(marker.encode() in data for marker in withheld):
                    found.append(path)
        return found


def salt(places: Places, store: Store) -> bytes:
    return store.depot.salt if store.depot else _own_salt(places)


@cache
def _own_salt(places: Places) -> bytes:
    path = places.made("redaction") / "salt"
    with locks.held(path.parent):
        if not path.exists():
            path.write_bytes(os.urandom(32))
        return path.read_bytes()
