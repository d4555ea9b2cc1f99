"""What the user has set up: places, config, roles, models and keys."""
