"""What the fronts show of tasks. Nothing here writes to the store or wakes a supervisor."""
