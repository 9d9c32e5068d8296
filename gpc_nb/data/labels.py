"""Display names, units and headings of columns."""

import re
from dataclasses import replace
from typing import Any

from gpc_nb.data.schema import ALL_QUANTITIES, QUANTITIES

#: The literature's name for a column, where it differs from `Quantity.name`, which workbooks store.
DISPLAY_NAMES = {
    "strength_mpa": "Compressive strength",
    "rest_time_h": "Rest period",
    "aggregate_kg": "Total aggregate",
    "slag_pct": "Slag content",
    "other_binder_pct": "Other binder content",
    "paste_litres": "Paste volume",
    "alkali_dose_pct": "Na₂O dosage",
}
_DISPLAY_QUANTITIES = ALL_QUANTITIES | {
    column: replace(ALL_QUANTITIES[column], name=name) for column, name in DISPLAY_NAMES.items()
}
#: The displayed heading of each result column. `{unit}` is replaced by the target's unit.
HEADINGS = {
    "r2": "R²",
    "r2_correlation": "R² (squared correlation)",
    "rmse": "RMSE{unit}",
    "mae": "MAE{unit}",
    "mape": "MAPE (%)",
    "sd": "SD",
    "min": "Min",
    "max": "Max",
    "p_value": "p",
    "p_plain": "p, uncorrected",
    "p_corrected": "p, corrected",
    "p_holm": "p, corrected and Holm-adjusted",
    "low": "CI lower",
    "high": "CI upper",
    "diverged": "Diverged runs",
    "part": "Rows",
    "effect": "Effect size (SDs)",
    "share_pct": "Relative importance (%)",
    "within_5_pct": "Within 5% (%)",
    "within_20_pct": "Within 20% (%)",
    "iterations_to_reach": "Iterations",
    "probability": "Probability of required strength",
    "predicted_early_mpa": "At demoulding (MPa)",
    "early_chance": "Probability at demoulding",
    "predicted_slump_mm": "Predicted slump (mm)",
    "slump_chance": "Probability of slump in range",
    "whole_chance": "Joint probability",
    "final_rmse": "Final RMSE{unit}",
    "predicted_mpa": "Predicted (MPa)",
    "measured_mpa": "Measured mean (MPa)",
    "distance": "Distance from a tested mix (SDs)",
    "required_mpa": "Required (MPa)",
    "lower_mpa": "Lower prediction limit (MPa)",
    "upper_mpa": "Upper prediction limit (MPa)",
    "lower": "Lower prediction limit{unit}",
    "upper": "Upper prediction limit{unit}",
    "width": "Width{unit}",
    "a20": "a20",
    "width_mpa": "Width (MPa)",
    "coverage_pct": "Coverage (%)",
    "sum_kg": "Sum (kg/m³)",
    "cost": "Cost (per m³)",
    "design_kg": "Design (kg/m³)",
    "moisture_kg": "Moisture correction (kg/m³)",
    "weigh_kg": "Batch mass (kg)",
    "co2_kg": "CO₂ (kg/m³)",
    "least": "Min",
    "least, if rich in slag": "Min, at high slag content",
    "most": "Max",
    "rival": "Comparison model",
    "known_law": "True response (%)",
    "new_ash": "Unseen source",
    "doubt": "Warning",
    "caution": "Warning",
    "mean size": "Mean absolute SHAP value{unit}",
    "change": "Change{unit}",
    "rise to highest": "Rise to highest{unit}",
    "meets_the_brief": "Meets the specification",
    "column": "Variable",
}


def get_axis_label(column: str) -> str:
    """Return a column's display name with its unit.

    :param column: A column name.
    :returns: The label, or `column` itself if it is not in the schema.

    >>> from gpc_nb.data import get_axis_label
    >>> get_axis_label("strength_mpa")
    'Compressive strength (MPa)'
    """
    return _DISPLAY_QUANTITIES[column].label if column in _DISPLAY_QUANTITIES else column


def lowercase_initial(name: str) -> str:
    """Convert an initial capital to lower case, unless it begins a chemical formula or an abbreviation.

    :param name: A name or a phrase.
    :returns: The text for use within a sentence.

    >>> from gpc_nb.data import lowercase_initial
    >>> lowercase_initial("Fly ash"), lowercase_initial("NaOH solution")
    ('fly ash', 'NaOH solution')
    """
    return re.sub(r"^[A-Z](?=[a-z]{2})", lambda match: match[0].lower(), name)


def get_display_name(column: str) -> str:
    """Return a column's name for use within a sentence.

    :param column: A column name.
    :returns: The name without an initial capital or a unit, or `column` itself if it is not in the schema.

    >>> from gpc_nb.data import get_display_name
    >>> get_display_name("rest_time_h")
    'rest period'
    """
    return lowercase_initial(_DISPLAY_QUANTITIES[column].name) if column in _DISPLAY_QUANTITIES else column


def get_unit_suffix(column: object) -> str:
    """Return a column's unit as a suffix for a number.

    :param column: A column name.
    :returns: A space and the unit. It is empty for a dimensionless column, and for a user-defined column,
        whose header contains its unit.

    >>> from gpc_nb.data import get_unit_suffix
    >>> f"40{get_unit_suffix('strength_mpa')}"
    '40 MPa'
    """
    unit = QUANTITIES[str(column)].unit if column in QUANTITIES else ""
    return f" {unit}" if unit else ""


def format_heading(name: Any, unit: str = "") -> str:
    """Return the displayed heading of a table column.

    :param name: The name of a result column or of a schema column.
    :param unit: The target's unit, for headings such as RMSE.
    :returns: The heading, or `name` as a string if it is unknown.

    >>> from gpc_nb.data import format_heading
    >>> format_heading("rmse", "MPa")
    'RMSE (MPa)'
    """
    name = str(name)
    if name in HEADINGS:
        return HEADINGS[name].format(unit=f" ({unit.strip()})" if unit else "")
    return get_axis_label(name)
