"""Boxes: disposable sandboxes, each with one executor inside that does all its work."""
