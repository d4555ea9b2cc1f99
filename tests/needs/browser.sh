# The browser that the browser runner and the console are tested in; a screen for it, and hands for a person.
system_packages chromium:chromium Xvfb:xvfb xdotool:xdotool
