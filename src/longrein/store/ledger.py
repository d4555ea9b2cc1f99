"""How events are written down, and how the chain of hashes binds them."""

import hashlib
import operator
from collections.abc import Iterator
from functools import cache, reduce
from typing import NamedTuple

import msgspec

from longrein.core.errors import Problem, StoreFault
from longrein.core.events import Blob, Entry, Erased, Event
from longrein.store.packing import ERASED, unpack

encode = msgspec.json.Encoder().encode


@cache
def _decoder() -> msgspec.json.Decoder[Event]:
    return msgspec.json.Decoder(reduce(operator.or_, Event.__subclasses__()))


class Link(NamedTuple):
    """An event as it is stored. Its hash covers these exact bytes, so it outlives any change to the classes."""

    seq: int
    at: float
    kind: str
    body: bytes
    hash: str
    # After a purge, the digest of the body that was here. It is all that the chain needs.
    erased: str = ""

    @classmethod
    def stored(cls, seq: int, at: float, kind: str, stored: bytes, hash: bytes = b"") -> Link:
        if stored[:1] == ERASED:
            return cls(seq, at, kind, encode(Erased(kind)), hash.hex(), stored[1:].hex())
        return cls(seq, at, kind, unpack(stored), hash.hex())

    @property
    def digest(self) -> str:
        return self.erased or digest(self.body)

    def entry(self) -> Entry:
        try:
            return Entry(self.seq, self.at, _decoder().decode(self.body))
        except msgspec.DecodeError as error:
            raise StoreFault(f"Event {self.seq} is damaged, or comes from a newer Longrein: {error}.") from None


def written(event: Event) -> bytes:
    """A struct takes any value, and one that could not be read back would close its whole ledger."""
    try:
        msgspec.json.decode(body := encode(event), type=type(event))
    except (msgspec.ValidationError, TypeError) as error:
        raise Problem(f"This `{kind_of(event)}` cannot be recorded: {error}.") from None
    return body


def kind_of(event: Event) -> str:
    return str(event.__struct_config__.tag)


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def chain(previous: str, task: str, seq: int, at: float, kind: str, body_digest: str) -> str:
    return digest(f"{previous} {task} {seq} {at!r} {kind} {body_digest}".encode())


def blobs_of(value: object) -> Iterator[Blob]:
    """The addresses that an event holds."""
    if isinstance(value, Blob):
        yield value
    elif isinstance(value, msgspec.Struct | tuple):
        for part in value if isinstance(value, tuple) else msgspec.structs.astuple(value):
            yield from blobs_of(part)
