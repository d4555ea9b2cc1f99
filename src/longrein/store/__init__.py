"""The durable record: tasks, their ledgers and their blobs."""

from longrein.store.store import Store

__all__ = ["Store"]
