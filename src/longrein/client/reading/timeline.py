"""A ledger in words. What was proposed, what was executed and what was verified are kept apart."""

from typing import Any, Literal, NamedTuple

import msgspec

from longrein.core import events as e
from longrein.core.text import counted, one_line, some
from longrein.store import Store, ledger

Layer = Literal["proposed", "executed", "verified", "person", "longrein"]
WIDTH = 160
PHASES: dict[e.Phase, str] = {
    "before": "on the base",
    "after": "after the work",
    "base_tests": "with the base's tests",
    "without_fix": "with the new test alone",
    "with_fix": "with the fix",
    "head_alone": "without your uncommitted work",
    "node_alone": "on one node's work alone",
}


class Line(NamedTuple):
    layer: Layer
    text: str
    bad: bool = False


def describe(event: e.Event) -> Line:
    """One line, safe to print."""
    line = _describe(event)
    return line._replace(text=one_line(line.text, WIDTH))


def content(store: Store, event: e.Event) -> str:
    """All the text behind an event's line: a whole output, a diff, a message."""
    match event:
        case (
            e.CallEnded(output=e.Blob() as blob)
            | e.Checked(output=blob)
            | e.SetUp(output=blob)
            | e.Checkpoint(diff=blob)
            | e.Committed(patches=blob)
        ):
            return store.blob(blob.sha256).decode(errors="backslashreplace")
        case e.CallEnded(text=text) | e.Replied(text=text) | e.Opened(opening=text) | e.Returned(details=text):
            return text
        case e.Prompted(text=text) | e.Reported(text=text) | e.Told(text=text):
            return text
        case e.CallStarted(arguments=arguments) if len(str(arguments)) > WIDTH or len(arguments) > 1:
            return "\n".join(f"{name}: {value}" for name, value in arguments.items())
    return ""


def as_json(store: Store, link: ledger.Link, *, full: bool) -> dict[str, Any]:
    extra = {"content": text} if full and (text := content(store, link.entry().event)) else {}
    return {"seq": link.seq, "at": link.at, **msgspec.json.decode(link.body), **extra, "hash": link.hash}


def _describe(event: e.Event) -> Line:
    match event:
        case e.Replied():
            calls = ", ".join(call.verb for call in event.calls)
            return Line("proposed", " ".join(filter(None, (calls and f"[{calls}]", event.text))) or "(nothing)")
        case e.Proposed():
            return Line("proposed", f"{event.outcome}: {event.summary}")
        case e.Reported():
            return Line("proposed", f"the agent says that {'this failed' if event.failed else 'it ran'}: {event.title}")
        case e.Relayed():
            return Line("proposed", f"[{event.call.verb}]")
        case e.CallStarted():
            first = next(iter(event.arguments.values()), "")
            return Line(
                "executed", f"{event.verb} {first if isinstance(first, str) else ledger.encode(first).decode()}"
            )
        case e.CallEnded():
            cut = f" ({event.dropped:,} bytes cut)" if event.dropped else ""
            return Line("executed", f"{event.verb} {event.status}{cut}: {event.text}", event.status != "ok")
        case e.Checkpoint():
            return Line("person" if event.by else "executed", f"{event.by or ''} changed {some(event.files)}")
        case e.Committed():
            return Line("executed", f"committed in the box: {some(event.subjects)}")
        case e.Refused():
            return Line("executed", f"refused: {event.what}, because {event.why}", True)
        case e.Checked():
            text = f"`{event.command}` {event.status.replace('_', ' ')} {PHASES[event.phase]} ({event.seconds:.1f} s)"
            return Line("verified", text, event.status != "passed")
        case e.ReadBack():
            text = f"{'found' if event.found else 'did not find'} {event.what} at {event.where}"
            return Line("verified", text, not event.found)
        case e.Screenshot():
            return Line("executed", f"screenshot of {event.url}: {event.image}")
        case e.Returned():
            return Line("verified", f"sent back: {event.reason}", True)
        case e.Delivering():
            return Line("executed", f"delivering {counted(len(event.commits), 'commit')} to {event.branch}")
        case e.Delivered(commit=""):
            return Line("verified", f"read back {event.branch} from {event.where}")
        case e.Delivered():
            return Line("verified", f"read back {event.commit[:10]} from {event.url or event.branch}")
        case e.Ended():
            cause = f" ({event.cause})" if event.cause else ""
            return Line("longrein", f"{event.outcome}{cause}: {event.summary}", bool(cause))
        case e.Planned():
            return Line("longrein", f"planned {some([node.id for node in event.workflow.nodes], 12)}")
        case e.Spawned():
            return Line("executed", f"started {event.name} as task {event.child}")
        case e.ChildEnded():
            return Line("longrein", f"{event.name} (task {event.child}) ended as {event.outcome}")
        case e.Waiting():
            return Line("longrein", f"waiting: {event.reason}" if event.until else f"waiting for {event.reason}")
        case e.Told(about="person"):
            return Line("person", f"said: {event.text}")
        case e.Told():
            return Line("longrein", f"told the agent: {event.text}")
        case e.NodeEnded():
            return Line("longrein", f"{event.node} {event.status} {event.reason}", event.status == "failed")
        case e.Decided():
            return Line("longrein", f"{event.by or 'the policy'} chose: {event.choice} {event.node or ''}")
        case e.Answered():
            return Line("person", f"{event.by} {'approved' if event.approved else 'rejected'} {event.text}")
        case e.Steered():
            return Line("person", f"{event.by} added: {event.text}")
        case e.Revoked():
            return Line("person", f"{event.by} revoked {event.grant or 'every grant'}")
        case e.Leased():
            return Line("longrein", f"leased {some(event.grants)}")
        case e.Connected():
            return Line("executed", f"connected to {event.to}")
        case e.SetUp():
            how = "failed" if event.exit_code else "ran"
            return Line("executed", f"set-up `{event.command}` {how} ({event.seconds:.1f} s)", bool(event.exit_code))
        case e.StopAsked():
            return Line("person", f"{event.by} asked to {event.action}")
        case e.Asked():
            return Line("longrein", f"needs a person: {event.reason}", True)
        case e.Moved():
            return Line("longrein", f"{event.state} {event.reason}")
        case e.BoxOpened():
            return Line("longrein", f"opened a box for {event.purpose}: {event.box}, {event.profile}")
        case e.Opened():
            return Line("longrein", f"opened a conversation with {event.model}")
        case e.Compacted():
            lacks = f"; the new prompt lacks its {some(event.broken)}" if event.broken else ""
            return Line("longrein", f"compacted about {event.tokens:,} tokens: {event.reason}{lacks}", bool(lacks))
        case e.Withheld():
            return Line("longrein", f"withheld {some(event.calls)} from the prompt: {event.why}", True)
        case e.Consulted():
            return Line("executed", f"read from {some(event.documents) or 'no document'}")
        case e.Noted():
            return Line("proposed", f"{event.type}: {event.text}")
        case e.Kept():
            return Line("longrein", f"kept the changes to {counted(len(event.files), 'file')}")
    words = (value for value in msgspec.structs.astuple(event) if isinstance(value, str))
    return Line("longrein", " ".join([ledger.kind_of(event).replace("_", " "), *words]))
