"""Read a file or a DataFrame into the mixes table and its column map."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
