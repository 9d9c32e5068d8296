"""The schema of the mixes table, its chemistry, the named data sets, and row selection."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
