"""Work in a browser, for the `steps` verb and the `browser` runner. Only `held` and `performing` need Playwright."""
