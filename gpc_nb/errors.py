"""Exceptions for invalid input and for failed builds."""


class InputError(ValueError):
    """A file or a parameter is invalid. The message names the cause and the remedy.

    >>> from gpc_nb import InputError, check_parameters
    >>> try:
    ...     check_parameters({"runs": 10**6})
    ... except InputError as error:
    ...     print(error)
    runs = 1000000: the limit is 100,000.
    """

    def _render_traceback_(self) -> list[str]:
        """Make IPython show only the message, because the traceback does not help to correct the input."""
        return [f"{type(self).__name__}: {self}"]


class UnsupportedDataError(InputError):
    """The data are valid but do not meet one chapter's requirements. A build skips that chapter."""


class BuildError(RuntimeError):
    """A chapter's execution or the rendering failed. The previous build's output is unchanged."""
