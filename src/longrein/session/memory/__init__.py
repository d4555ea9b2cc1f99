"""The layers of a task's memory that Longrein computes from the ledger: its state, and its material."""
