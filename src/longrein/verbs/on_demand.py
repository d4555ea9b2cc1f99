"""Offers `find_verbs` and `call` to a role that lists them. One with many verbs gets them unasked."""

from longrein.session.catalogue import call, find_verbs

__all__ = ["call", "find_verbs"]
