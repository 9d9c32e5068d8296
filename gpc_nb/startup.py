"""Settings that shorten the imports of the processes that a build owns."""

import gc
import sys

#: The statement that applies them in a subprocess.
TUNE_IMPORTS = "import gpc_nb.startup; gpc_nb.startup.tune_imports()"


def tune_imports() -> None:
    """Collect garbage less often, and keep jsonschema from compiling a grammar that no notebook needs."""
    gc.set_threshold(200_000)  # the default nearly doubles the import time
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
