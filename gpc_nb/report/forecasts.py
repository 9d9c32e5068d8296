"""The sentences that state a prediction, its model and its validation."""

import pandas as pd

from gpc_nb.data.schema import TARGET
from gpc_nb.strength.model import StrengthModel
from gpc_nb.strength.validation import compute_coverage


def describe_forecast(subject: str, forecast: pd.Series, level: float, unit: str, digits: int) -> str:
    """State one mix's prediction and interval, or why it has none.

    :param subject: A noun phrase for the mix.
    :param forecast: The prediction and its two limits, followed by ``new_ash`` and ``outside``.
    :param level: The nominal coverage of the interval.
    :param unit: The suffix of the predicted value.
    :param digits: The number of decimals.
    :returns: One sentence.

    >>> import pandas as pd
    >>> forecast = pd.Series({"predicted": 41.2, "lower": 35, "upper": 47.4, "new_ash": False, "outside": ""})
    >>> describe_forecast("Your mix", forecast, 0.9, " MPa", 0)
    'Your mix is predicted to reach 41 MPa (90% prediction interval 35 to 47).'
    """
    predicted, lower, upper = forecast.iloc[:3]
    if pd.isna(predicted):
        return (
            f"{subject} gets no prediction, because it is far outside the tested mixes: {forecast.outside}."
        )
    if forecast.new_ash:
        subject += ", made with an unseen fly ash source,"
    interval = f"{level:.0%} prediction interval {lower:.{digits}f} to {upper:.{digits}f}"
    warning = f", but lies outside the applicability domain: {forecast.outside}" if forecast.outside else ""
    return f"{subject} is predicted to reach {predicted:.{digits}f}{unit} ({interval}){warning}."


def describe_fitted_model(model: StrengthModel) -> str:
    """State what a fitted strength model chose from its training rows.

    :param model: The fitted model.
    :returns: Its transform, any lifted constraint on age, and any cylinder-to-cube factor.

    >>> from types import SimpleNamespace
    >>> model = SimpleNamespace(target="slump_mm", transform_=SimpleNamespace(power=1), cylinder_factor_=1)
    >>> model.falls_with_water_ = False
    >>> describe_fitted_model(model)
    'On these data, p is 1 and water is an ordinary input.'
    """
    transform = model.transform_
    water = (
        f"k is {transform.water_coefficient:g}" if model.falls_with_water_ else "water is an ordinary input"
    )
    text = f"On these data, p is {transform.power:g} and {water}."
    if model.target == TARGET and not model.rises_with_age_:
        text += " Most of these mixes lose strength at some age, so predictions may too."
    if model.cylinder_factor_ < 1:
        text += (
            f" The cylinder-to-cube strength factor is {model.cylinder_factor_:.2f}. Its estimate starts at "
            "0.8, and only mixes that were tested as both can change it."
        )
    return text


def describe_coverage(forecasts: pd.DataFrame, unit: str, digits: int) -> str:
    """State the test RMSE, and the width and coverage of the prediction intervals.

    :param forecasts: A result of ``compute_test_forecasts``.
    :param unit: The target's unit.
    :param digits: The number of decimals.
    :returns: One sentence for each validation protocol, and a warning if it is no better than the mean.

    >>> forecasts = pd.DataFrame({"case": "new mix", "measured": [20, 40], "predicted": [22, 38]})
    >>> describe_coverage(forecasts.assign(lower=[18, 34], upper=[26, 42], source="A"), " MPa", 1)[:35]
    'For a new mix, the RMSE is 2.0 MPa,'
    """
    sentences = []
    for case, row in compute_coverage(forecasts).iterrows():
        subject = "an unseen source" if case == "new source" else "a new mix"
        sentences.append(
            f"For {subject}, the RMSE is {row.rmse:.{digits}f}{unit}, and the prediction intervals have a "
            f"mean width of {row.width:.{digits}f}{unit} and a coverage of {row.coverage_pct:.0f}%."
        )
        if row.rmse >= forecasts.measured[forecasts.case == case].std(ddof=0):
            sentences.append("That is no better than predicting the mean.")
    return " ".join(sentences)


def describe_transfer(rmse: pd.DataFrame, target: str) -> str:
    """Say why chapter 10's learning curves are absent or incomplete.

    :param rmse: The RMSE with one row for each learning curve.
    :param target: The predicted column.
    :returns: The reason, or an empty string.

    >>> describe_transfer(pd.DataFrame(), "strength_mpa")
    'The learning curves need a source with six mixes or more.'
    """
    if rmse.empty:
        return "The learning curves need a source with six mixes or more."
    if target == TARGET and len(rmse) < 3:
        return (
            'These data have one source. Set prior = "literature" to see what other laboratories add to it.'
        )
    return ""
