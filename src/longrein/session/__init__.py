"""One attempt at a task: its ledger, its gate, its box, and the verification that ends it."""
