"""Synthetic laboratory studies, as spreadsheets with a known 28-day strength."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

NOISE_CV = 0.025
METAKAOLIN = "Metakaolin (kg/m3)"
FUME = "Silica fume (kg/m3)"
HUSK = "Rice husk ash (kg/m3)"
FIBRE = "Steel fibre (%)"
RECYCLED = "Recycled coarse aggregate (kg/m3)"
METASILICATE = "Anhydrous sodium metasilicate (kg/m3)"
KOH = "KOH solution (kg/m3)"
MOLARITY = "Molarity (M)"
SLAG = "GGBS (kg/m3)"
FLY_ASH = "Fly ash (kg/m3)"
COARSE = "Coarse aggregate (kg/m3)"
NAOH = "NaOH solution (kg/m3)"
TEMPERATURE = "Curing temperature (°C)"
BASE_MIX = {COARSE: 1200, "Sand (kg/m3)": 620, "Na2SiO3 (kg/m3)": 128, NAOH: 52, MOLARITY: 12}
BASE_MIX |= {TEMPERATURE: 60, "Curing time (h)": 24}


@dataclass(frozen=True)
class Study:
    """A full factorial of `levels`, whose other columns are `BASE_MIX` with `changes`.

    A change is a value, a function of the sheet, or None to omit the column. `compute_strength` takes a mixes
    table. `options` are arguments of `MixSpecification`.
    """

    levels: Mapping[str, list]
    compute_strength: Callable[[pd.DataFrame], pd.Series]
    changes: Mapping[str, Any] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    binder_kg: float = 400

    def make_inputs(self) -> pd.DataFrame:
        """Return the sheet without its results. The fly ash makes up the binder."""
        runs = pd.MultiIndex.from_product(self.levels.values(), names=list(self.levels)).to_frame(index=False)
        columns = {FLY_ASH: self.binder_kg - runs.filter([SLAG, METAKAOLIN, FUME, HUSK]).sum(axis=1)}
        columns |= BASE_MIX | dict(self.changes)
        return runs.assign(
            **{name: value for name, value in columns.items() if value is not None and name not in runs}
        )

    def simulate_tests(self, mixes: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
        """Return one 28-day result for each row of a mixes table."""
        return (self.compute_strength(mixes).to_numpy() * rng.normal(1, NOISE_CV, len(mixes))).round(1)


def _compute_slag_strength(mixes: pd.DataFrame) -> pd.Series:
    return 22 + 70 * mixes.slag_kg / (mixes.slag_kg + mixes.fly_ash_kg) + (mixes.naoh_molarity - 10)


def _compute_koh_strength(mixes: pd.DataFrame, koh_fraction: pd.Series) -> pd.Series:
    return 36 + 1.2 * (mixes[MOLARITY] - 11) + 0.15 * (mixes.curing_temp_c - 60) - 10 * koh_fraction


AMBIENT = {TEMPERATURE: 23, "Curing time (h)": 0}
KOH_LEVELS = {MOLARITY: [8, 10, 12, 14], TEMPERATURE: [60, 80]}
#: The objective is the default, unless `options` give another. The CO₂ factors here are invented.
STUDIES = {
    "slag concrete": Study(
        {SLAG: [0, 40, 80, 120, 160, 200], MOLARITY: [8, 10, 12]},
        _compute_slag_strength,
        AMBIENT | {COARSE: 1150},
    ),
    "mortar": Study(
        {SLAG: [0, 65, 130, 195, 260, 325], MOLARITY: [8, 10, 12]},
        _compute_slag_strength,
        AMBIENT | {COARSE: None, "Sand (kg/m3)": 1300, "Na2SiO3 (kg/m3)": 200, NAOH: 80},
        binder_kg=650,
    ),
    "metakaolin": Study(
        {METAKAOLIN: [0, 40, 80, 120, 160], MOLARITY: [8, 10, 12, 14]},
        lambda mixes: 48 - 0.035 * (mixes[METAKAOLIN] / 4 - 20) ** 2 + 0.8 * (mixes.naoh_molarity - 12),
        options={"co2_factors": {METAKAOLIN: 0.4}},
    ),
    "fume and husk": Study(
        {FUME: [0, 20, 40, 60], HUSK: [0, 20, 40, 60]}, lambda mixes: 38 + (mixes[FUME] - mixes[HUSK]) / 4
    ),
    "KOH by type": Study(
        KOH_LEVELS | {"Alkali type": ["NaOH", "KOH"]},
        lambda mixes: _compute_koh_strength(mixes, mixes["Alkali type"] == "KOH"),
        {NAOH: None, "Hydroxide solution (kg/m3)": 52},
    ),
    "KOH by mass": Study(
        KOH_LEVELS | {KOH: [0, 52]},
        lambda mixes: _compute_koh_strength(mixes, mixes[KOH] / 52),
        {NAOH: lambda sheet: 52 - sheet[KOH]},
    ),
    "one part": Study(
        {SLAG: [120, 200], METASILICATE: [32, 40, 48, 56], "Water (kg/m3)": [140, 168]},
        lambda mixes: (
            40
            + 0.3 * (mixes.slag_kg / 4 - 40)
            + 2.5 * (mixes[METASILICATE] / 4 - 11)
            - 90 * (mixes.total_water_kg / 400 - 0.385)
        ),
        AMBIENT | dict.fromkeys([NAOH, MOLARITY, "Na2SiO3 (kg/m3)"]) | {COARSE: 1100},
        {"co2_factors": {METASILICATE: 1.9}},
    ),
    "fibre": Study(
        {FIBRE: [0, 0.25, 0.5, 0.75, 1, 1.5], MOLARITY: [8, 12, 16]},
        lambda mixes: 38 + 0.7 * (mixes.naoh_molarity - 12) + 16 * mixes[FIBRE] - 8 * mixes[FIBRE] ** 2,
    ),
    "recycled": Study(
        {RECYCLED: [0, 275, 550, 825, 1100], SLAG: [40, 80, 120]},
        lambda mixes: (35 + 0.5 * mixes.slag_kg / 4) * (1 - 0.003 * mixes[RECYCLED] / 11),
        {COARSE: lambda sheet: 1200 * (1 - sheet[RECYCLED] / 1100)},
        {"objective": f"max {RECYCLED}"},
    ),
}
