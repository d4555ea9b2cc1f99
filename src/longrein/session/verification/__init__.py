"""From a proposal to an outcome. `verdict` holds the order; each other module is one step of it."""
