"""Runs a task's plan: for the workflow runner, and for an agent that delegates or plans."""
