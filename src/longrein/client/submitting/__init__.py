"""From what a person asks for to a contract. Bad input is refused here, before anything is queued."""
