"""Makes one test model: export.py <module>.<function> <target> [argument...]."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    module, function = sys.argv[1].split(".")
    getattr(importlib.import_module(module), function)(Path(sys.argv[2]), *sys.argv[3:])
