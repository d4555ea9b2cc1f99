"""The built-in verbs.

Each module here is searched for `Verb` objects, and for an async `provide(session)` that returns verbs which depend
on the task. One that a role both names and is provided replaces a fixed one of that name.
"""
