"""A real browser on the host, driven through Playwright. Import it lazily: it is an extra."""
