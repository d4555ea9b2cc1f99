"""Django's own admin site, with one model whose records nothing keeps from being added twice."""

USER, PASSWORD = "admin", "Tr0ub4dor&horse 9"
