from .anfis import ANFIS
from .base import StackedRegressor
from .baselines import GroupGridSearch, make_baselines
from .deep import ANN, DNN, DeepNet, ResNet, make_networks, make_table5_networks
from .scg import SCGNet

__all__ = [
    "ANFIS",
    "ANN",
    "DNN",
    "DeepNet",
    "GroupGridSearch",
    "ResNet",
    "SCGNet",
    "StackedRegressor",
    "make_baselines",
    "make_networks",
    "make_table5_networks",
]
