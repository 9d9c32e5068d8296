from .data.selection import select
from .errors import InputError
from .loading import load_dataset, load_mixes
from .models.anfis import ANFIS
from .models.deep import ANN, DNN, ResNet
from .models.scg import SCGNet
from .parameters import check_parameters
from .report.chapter import Chapter
from .strength.model import StrengthModel
from .text import format_truncated_list, join_with_and

__all__ = [
    "ANFIS",
    "ANN",
    "DNN",
    "Chapter",
    "InputError",
    "ResNet",
    "SCGNet",
    "StrengthModel",
    "check_parameters",
    "format_truncated_list",
    "join_with_and",
    "load_dataset",
    "load_mixes",
    "select",
]
