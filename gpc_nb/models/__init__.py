"""Regressors for any numeric table. They do not depend on the data schema, files or plotting."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
