"""How the bytes of an event or a blob lie in the store. The first says which way."""

import zlib
from contextlib import suppress

from longrein.core.errors import StoreFault

PLAIN, COMPRESSED, ERASED = b"=", b"z", b"x"
# Below these, compressing saves less than it costs. The primer is of no help to a blob.
MIN_EVENT, MIN_BLOB = 160, 1024
LARGE = 2**15
# What events repeat. One is too short for compression to learn that from, so it starts from this.
# Stored content needs these exact bytes: another primer needs another mark than COMPRESSED.
PRIMER = (
    rb'{"kind":"checked","command":"","phase":"after","tree":"","status":"passed","exit_code":0,"seconds":0.,'
    rb'"output":{"sha256":"","size":}}'
    rb'{"kind":"checkpoint","tree":"","files":["src/"],"diff":{"sha256":"","size":},"call":"c"}'
    rb"diff --git a/src/ b/src/\nindex .. 100644\n--- a/\n+++ b/\n@@ -"
    rb'"items":[{"role":"assistant","content":"","reasoning_content":"","tool_calls":[{"id":"call_",'
    rb'"type":"function","function":{"name":"edit","arguments":"{\"path\": \"\", \"old\": \"\",'
    rb' \"new\": \"\"}"}}]}]}'
    rb'"items":[{"role":"assistant","content":[{"type":"thinking","thinking":"","signature":""},{"type":"text",'
    rb'"text":""},{"type":"tool_use","id":"toolu_","name":"shell","input":{"command":""}}]}]}'
    rb'{"kind":"call_started","call":"c","verb":"shell","version":1,"effect":"workspace",'
    rb'"arguments":{"command":""}}'
    rb'{"kind":"call_started","call":"c","verb":"read","version":1,"effect":"read","arguments":{"path":""},'
    rb'"scope":["read /"]}'
    rb'{"kind":"call_ended","call":"c","verb":"shell","status":"error","text":"","exit_code":0}'
    rb'{"kind":"call_ended","call":"c","verb":"read","status":"ok","text":"1\t'
    rb'{"kind":"replied","text":"","calls":[{"id":"c","verb":"read","arguments":"{\"path\": \"\"}",'
    rb'"ref":"call_"}],"usage":{"input_tokens":,"output_tokens":,"cache_read_tokens":,"cache_write_tokens":,'
    rb'"usd":0.0},"stop":"done","items":[{"type":"reasoning","summary":[],"encrypted_content":"","id":"rs_"},'
    rb'{"type":"function_call","call_id":"call_","name":"read","arguments":"{\"path\": \"\"}",'
    rb'"status":"completed","id":"fc_"}]}'
)


def pack(data: bytes, least: int) -> bytes:
    if len(data) < least:
        return PLAIN + data
    # Clearing the full tables would take longer than compressing an event, and a large output must not hold up others.
    level, memory = (6, 4) if len(data) < LARGE else (1, 8)
    packer = zlib.compressobj(level, memLevel=memory, zdict=PRIMER)
    return COMPRESSED + packer.compress(data) + packer.flush()


def unpack(stored: bytes) -> bytes:
    if stored[:1] != COMPRESSED:
        return stored[1:]
    unpacker = zlib.decompressobj(zdict=PRIMER)
    with suppress(zlib.error):
        if (data := unpacker.decompress(stored[1:])) and unpacker.eof:
            return data
    raise StoreFault("Stored content is damaged.")
