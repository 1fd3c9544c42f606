"""The script that the project's interpreter runs."""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType

if __name__ == "__main__":
    del sys.path[0]  # this folder
    # Our package under another name, without its `__init__`: the project may import the real one.
    package = ModuleType("_smrt_diag")
    package.__path__ = [str(Path(__file__).resolve().parents[2])]
    sys.modules[package.__name__] = package
    import_module("_smrt_diag.system.guarded.job").main()
