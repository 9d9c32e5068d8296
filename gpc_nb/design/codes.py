"""The required average strength under ACI 301, IS 10262 and EN 206.

The rules are from secondary sources. Check them against your edition.
"""

from typing import Any

import numpy as np
import pandas as pd

from gpc_nb.data.groups import get_specimen_shape
from gpc_nb.strength.specimens import DEFAULT_CYLINDER_FACTOR
from gpc_nb.text import check_names

#: ACI 301's modification factor for the sample SD, by number of tests.
ACI_SD_FACTORS = {15: 1.16, 20: 1.08, 25: 1.03, 30: 1.00}
#: IS 10262:2019, by the lowest grade that each entry covers: the minimum margin and the assumed SD, in MPa.
IS_10262_MARGINS = {0: (5.0, 3.5), 20: (5.5, 4.0), 30: (6.5, 5.0), 65: (8.0, 6.0)}
#: With fewer tests, IS 10262 uses the assumed SD.
IS_10262_MIN_TEST_COUNT = 30
#: EN 206's margin for initial tests: the minimum with a plant SD, and the value used here without one.
EN_206_MIN_MARGIN_MPA = 6.0
EN_206_DEFAULT_MARGIN_MPA = 12.0
#: EN 206's strength classes: the characteristic strength on cubes for that on cylinders, as in C30/37.
EN_206_CLASSES = {8: 10, 12: 15, 16: 20, 20: 25, 25: 30, 30: 37, 35: 45, 40: 50, 45: 55, 50: 60, 55: 67}
EN_206_CLASSES |= {60: 75, 70: 85, 80: 95, 90: 105, 100: 115}
#: The specimen shape on which each code's specified strength is given.
CODE_SPECIMEN_SHAPES = {"ACI 301": "cylinder", "IS 10262": "cube", "EN 206": "cylinder"}


def _compute_aci_required_strength(specified_mpa: float, sd_mpa: float | None, test_count: int) -> float:
    if sd_mpa is None:
        if specified_mpa < 21:
            return specified_mpa + 7.0
        return specified_mpa + 8.3 if specified_mpa <= 35 else 1.1 * specified_mpa + 5.0
    sd_mpa *= float(np.interp(test_count, list(ACI_SD_FACTORS), list(ACI_SD_FACTORS.values())))
    mean_of_three_criterion_mpa = specified_mpa + 1.34 * sd_mpa
    single_test_criterion_mpa = (
        specified_mpa + 2.33 * sd_mpa - 3.5 if specified_mpa <= 35 else 0.9 * specified_mpa + 2.33 * sd_mpa
    )
    return max(mean_of_three_criterion_mpa, single_test_criterion_mpa)


def compute_required_strength(
    specified_mpa: float, code: str, plant_sd_mpa: float | None = None, plant_tests: int = 30
) -> float:
    """Compute the required average compressive strength under a code.

    :param specified_mpa: The specified (characteristic) strength.
    :param code: `"ACI 301"`, `"IS 10262"` or `"EN 206"`.
    :param plant_sd_mpa: The SD of the plant's strength tests, or None if it has no records.
    :param plant_tests: The number of tests from which `plant_sd_mpa` was estimated.
    :returns: The required average strength, in MPa.

    >>> round(compute_required_strength(40, "ACI 301", plant_sd_mpa=3), 1)
    44.0
    >>> compute_required_strength(30, "EN 206")
    42.0
    """
    if code == "IS 10262":
        lowest_grade = max(grade for grade in IS_10262_MARGINS if grade <= specified_mpa)
        min_margin_mpa, assumed_sd_mpa = IS_10262_MARGINS[lowest_grade]
        sd_mpa = plant_sd_mpa if plant_sd_mpa and plant_tests >= IS_10262_MIN_TEST_COUNT else assumed_sd_mpa
        return specified_mpa + max(min_margin_mpa, 1.65 * sd_mpa)
    if code == "EN 206":
        if not plant_sd_mpa:
            return specified_mpa + EN_206_DEFAULT_MARGIN_MPA
        return specified_mpa + max(2 * plant_sd_mpa, EN_206_MIN_MARGIN_MPA)
    check_names([code], ["ACI 301", "IS 10262", "EN 206"], "the values of code")
    return _compute_aci_required_strength(specified_mpa, plant_sd_mpa, plant_tests)


def choose_default_specimen(code: str, tested_specimens: pd.Series) -> str:
    """Choose the specimen shape to design for when the user gives none.

    :param code: The name of the code.
    :param tested_specimens: The `specimen` column of the tested mixes.
    :returns: The only tested shape or, if both were tested, `"cube"` for IS 10262 and `"cylinder"` for the
        other codes. If no shape is stated, `"cube"`, which is the conservative assumption.

    >>> import pandas as pd
    >>> choose_default_specimen("ACI 301", pd.Series(["cube 150", "cylinder 100x200"]))
    'cylinder'
    >>> choose_default_specimen("ACI 301", pd.Series(["cube 150"]))
    'cube'
    """
    shapes = set(get_specimen_shape(tested_specimens))
    return "cube" if "cylinder" not in shapes or ("cube" in shapes and code == "IS 10262") else "cylinder"


def convert_required_strength(
    specimen: str, cylinder_factor: float, specified_mpa: float, code: str, **plant_records: Any
) -> tuple[float, float]:
    """Compute the required average strength on the tested specimen, which may differ from the code's.

    EN 206 adds its margin to the class's own cube strength. For the other codes, the required average is
    converted with ``cylinder_factor``.

    :param specimen: The tested specimen, a cube or a cylinder.
    :param cylinder_factor: The ratio of cylinder to cube strength. The default ratio replaces 1 or more.
    :param specified_mpa: The specified strength. For EN 206, it is the first number of the class.
    :param code: The name of the code.
    :param plant_records: ``plant_sd_mpa`` and ``plant_tests``, as in :func:`compute_required_strength`.
    :returns: The required average in MPa, and the factor that converts a strength from the code's specimen.

    >>> convert_required_strength("cube", 0.8, 30, "EN 206")[0]
    49.0
    >>> convert_required_strength("cube", 0.8, 20, "ACI 301")
    (33.75, 1.25)
    """
    required_mpa = compute_required_strength(specified_mpa, code, **plant_records)
    shape = get_specimen_shape(pd.Series([specimen]))[0]
    if shape == CODE_SPECIMEN_SHAPES[code]:
        return required_mpa, 1.0
    if code == "EN 206":
        cube_excess_mpa = np.subtract(list(EN_206_CLASSES.values()), list(EN_206_CLASSES))
        excess_mpa = float(np.interp(specified_mpa, list(EN_206_CLASSES), cube_excess_mpa))
        return required_mpa + excess_mpa, 1 + excess_mpa / specified_mpa
    ratio = cylinder_factor if cylinder_factor < 1 else DEFAULT_CYLINDER_FACTOR
    factor = ratio if shape == "cylinder" else 1 / ratio
    return factor * required_mpa, factor
