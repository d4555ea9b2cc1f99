# The browser that the browser runner and the console are tested in.
system_packages chromium:chromium
