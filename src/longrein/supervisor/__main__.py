"""The supervisor that a client starts on demand."""

import sys
from pathlib import Path

from longrein.core.errors import Fault, Problem, StoreFault
from longrein.settings.places import Places
from longrein.supervisor.process import serve

try:
    serve(Places(*map(Path, sys.argv[1:])), stay=False)
except (Problem, Fault, StoreFault, OSError) as error:
    sys.exit(str(error))
