"""Runs every benchmark, one after another, and prints one table."""

import importlib
import pkgutil

import benchmarks
from benchmarks.harness import main

names = [found.name for found in pkgutil.iter_modules(benchmarks.__path__) if not found.name.startswith("_")]
modules = [importlib.import_module(f"benchmarks.{name}") for name in names]
main(lambda scale: (row for module in modules if hasattr(module, "measure") for row in module.measure(scale)))
