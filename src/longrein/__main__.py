"""`python -m longrein`."""

from longrein.cli import main

main()
