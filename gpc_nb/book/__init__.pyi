from .build import build_book
from .check import make_check_report

__all__ = ["build_book", "make_check_report"]
