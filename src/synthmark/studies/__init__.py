"""A folder for each paper: its data, published figures, run and page. Deleting one removes that study alone."""

from importlib import import_module
from pkgutil import iter_modules

NAMES = [module.name for module in iter_modules(__path__) if module.ispkg]
# Those that also run on a stream of the user's, and so take the options that prepare one.
OF_STREAMS = [name for name in NAMES if hasattr(import_module(f"{__name__}.{name}"), "READS_STREAMS")]
