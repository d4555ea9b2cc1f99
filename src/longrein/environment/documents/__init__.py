"""Folders of documents: their text, and a ranked search of it."""
