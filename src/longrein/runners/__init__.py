"""The programs that drive a session. The runner called NAME is the function `run` of the module NAME here."""
