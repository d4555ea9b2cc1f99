"""Where work happens: the snapshot of a folder, its workspace, and the box around it."""
