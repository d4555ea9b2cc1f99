"""Proves that a task's evidence is what was recorded, in the store or in a bundle taken elsewhere."""

import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from longrein.core import events as e
from longrein.core.errors import Problem, StoreFault
from longrein.core.task import Task
from longrein.store import ledger
from longrein.store.store import Store

BUNDLE_FORMAT = 1
# Far above any one ledger or blob, and low enough that a hostile archive cannot exhaust memory.
MAX_MEMBER_BYTES = 2**30
# What a report says about how a task ended. The record must agree with the ledger on each.
VERDICT = ("state", "outcome", "cause", "summary", "result", "verified", "tree", "files", "branch", "commit", "checks")


class Audit(Struct):
    id: str
    ok: bool = True
    tasks: int = 0
    events: int = 0
    blobs: int = 0
    purged: int = 0
    # The end of the first task's chain. Whoever noted it earlier can tell that nothing was rewritten since.
    head: str = ""
    problems: list[str] = []


class _Manifest(Struct):
    format: int
    tasks: list[Task]


class _Line(Struct, omit_defaults=True):
    seq: int
    at: float
    kind: str
    hash: str
    event: msgspec.Raw
    erased: str = ""


def audit_store(store: Store, task: Task) -> Audit:
    return _audit(store.subtree(task), store.links, store.blob)


def export(store: Store, task: Task, path: Path) -> None:
    """A zip of the task and all beneath it: records, ledgers and blobs."""
    tasks = store.subtree(task)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle:
        bundle.writestr("manifest.json", ledger.encode(_Manifest(BUNDLE_FORMAT, tasks)))
        blobs: set[str] = set()
        for member in tasks:
            links = list(_up_to(member, store.links(member.id)))
            lines = (
                _Line(link.seq, link.at, link.kind, link.hash, msgspec.Raw(link.body), link.erased) for link in links
            )
            bundle.writestr(f"ledgers/{member.id}.jsonl", b"".join(ledger.encode(line) + b"\n" for line in lines))
            blobs |= {blob.sha256 for link in links for blob in ledger.blobs_of(link.entry().event)}
        for sha256 in sorted(blobs):
            bundle.writestr(f"blobs/{sha256}", store.blob(sha256))


def audit_bundle(path: Path) -> Audit:
    def read(name: str) -> bytes:
        try:
            if bundle.getinfo(name).file_size > MAX_MEMBER_BYTES:
                raise StoreFault(f"{name} is too large.")
            return bundle.read(name)
        except KeyError, zipfile.BadZipFile, zlib.error:
            raise StoreFault(f"{name} is missing or damaged.") from None

    def links(id: str) -> Iterator[ledger.Link]:
        for text in read(f"ledgers/{id}.jsonl").splitlines():
            line = msgspec.json.decode(text, type=_Line)
            yield ledger.Link(line.seq, line.at, line.kind, bytes(line.event), line.hash, line.erased)

    try:
        with zipfile.ZipFile(path) as bundle:
            manifest = msgspec.json.decode(read("manifest.json"), type=_Manifest)
            if manifest.format > BUNDLE_FORMAT or not manifest.tasks:
                raise StoreFault("it is empty, or comes from a newer Longrein.")
            return _audit(manifest.tasks, links, lambda sha256: read(f"blobs/{sha256}"))
    except (zipfile.BadZipFile, msgspec.DecodeError, StoreFault) as error:
        return Audit(str(path), ok=False, problems=[f"not a whole Longrein bundle: {error}"])


def _audit(tasks: list[Task], links: Callable[[str], Iterable[ledger.Link]], blob: Callable[[str], bytes]) -> Audit:
    audit = Audit(tasks[0].id, tasks=len(tasks), head=tasks[0].hash)
    for task in tasks:
        try:
            _check(task, _up_to(task, links(task.id)), blob, audit)
        except (StoreFault, Problem, msgspec.DecodeError) as error:
            audit.ok = False
            audit.problems.append(f"{task.id}: {error}")
    return audit


def _check(task: Task, links: Iterable[ledger.Link], blob: Callable[[str], bytes], audit: Audit) -> None:
    previous, replayed, erased = "", None, 0
    for seq, link in enumerate(links, 1):
        previous = ledger.chain(previous, task.id, seq, link.at, link.kind, link.digest)
        if previous != link.hash:
            raise StoreFault(f"the chain breaks at event {seq}.")
        event = e.Erased(link.kind) if link.erased else link.entry().event
        erased = seq if link.erased else 0 if isinstance(event, e.Purged) else erased
        for address in ledger.blobs_of(event):
            if ledger.digest(blob(address.sha256)) != address.sha256:
                raise StoreFault(f"{address}, of event {seq}, was altered.")
            audit.blobs += 1
        replayed = replayed or task.as_submitted()
        replayed.apply(event)
        audit.events += 1
    if previous != task.hash:
        raise StoreFault("events are missing from the end of the ledger.")
    if erased:
        raise StoreFault(f"event {erased} was erased, and no purge accounts for it.")
    audit.purged += task.purged
    for field in VERDICT:
        if getattr(replayed, field) != getattr(task, field):
            raise StoreFault(f"the record's `{field}` is not what the ledger says.")


def _up_to(task: Task, links: Iterable[ledger.Link]) -> Iterator[ledger.Link]:
    """A task that is still running may have written more since its record was read."""
    return (link for link in links if task.ended or link.seq <= task.seq)
