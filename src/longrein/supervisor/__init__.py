"""The one process that runs tasks: it claims them, conducts their sessions, and outlives the terminal."""
