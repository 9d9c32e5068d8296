"""The literature data set: measured results that BAM extracted from the compilation of Xie et al.

This is the only module in the package that accesses the network.
"""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import platformdirs
import pooch

from gpc_nb.data.chemistry import add_derived_columns
from gpc_nb.data.dataset import Dataset, Provenance
from gpc_nb.data.schema import OXIDE_COLUMNS, RATIO_COLUMNS, SILICATE_COLUMNS, get_column_role
from gpc_nb.errors import InputError

URL = (
    "https://raw.githubusercontent.com/iterateccvoelker/SLAMD-FIB-Case-Study/"
    "253bb80b6d7c8fb374a80728d0d0f6414229d556/"
)
SHA256 = {
    "DS_cube_100_1_Strength.csv": "03532407a66b7e9b8f2aeefb9f661ac3bd025290e7bdc82abfd21b049386041c",
    "DS_cube_100_2_Strength.csv": "f045ed4d563f2cfcdca986c41243d63102a48a2230ed80944fedf0402cfbf7b8",
    "DS_cube_100_3_Strength.csv": "8494ed24a88c2622f429f93b5baadec01b7c9d38bef495699d283687d8bb1e0d",
    "DS_cube_100_4_Strength.csv": "c12f0c56dcd72932ea2f91e4fd8d00e56fb338f12339f5566928269a7a1901f4",
    "DS_cube_100_5_Strength.csv": "7f82990f1d6b00436333da763dbb864d92f118ea818e39c304693c9ddb11dfda",
    "DS_cube_150_2_Strength.csv": "b19148df9a8e2d11a6592cda3de65d503bb30ae718e4ce6837627a429b3a2efb",
    "DS_cyl_100x200_1_Strength.csv": "7264773263263d876579c0ae4358e165fa37bf007237684349455f7dbd387750",
    "DS_cyl_100x200_2_Strength.csv": "b77db76f2cedd4762361a72722dfe51c2015dd8ac0ba5a2b6125d5b2f0f1d171",
    "DS_cyl_100x200_3_Strength.csv": "543981b4d6495a77cf16a475f4a70e74a463fa1d1dd1d695ea5c329a5ecdb228",
}
COLUMNS_BY_HEADER = {
    "FA (kg/m3)": "fly_ash_kg",
    "GGBFS (kg/m3)": "slag_kg",
    "Coarse aggregate (kg/m3)": "coarse_aggregate_kg",
    "Fine aggregate (kg/m3)": "fine_aggregate_kg",
    "Na2SiO3": "sodium_silicate_kg",
    "NaOH": "naoh_solution_kg",
    "Concentration (M) NaOH": "naoh_molarity",
    "Additional water": "extra_water_kg",
    "Superplasticizer": "superplasticiser_kg",
    "Initial curing time (day)": "curing_time_h",
    "Initial curing temp (C)": "curing_temp_c",
    "Initial curing rest time (day)": "rest_time_h",
    "Final curing temp (C)": "storage_temp_c",
    "Sio2 (Dry)": "silicate_sio2_pct",
    "Na2O (Dry)": "silicate_na2o_pct",
    "SiO2": "sio2_pct",
    "Al2O3": "al2o3_pct",
    "Fe2O3": "fe2o3_pct",
    "CaO": "cao_pct",
}
OTHER_BINDER_HEADERS = ["Cement (kg/m3)", "SF (kg/m3)", "Kaolin (kg/m3)", "Other SCM (kg/m3)"]
# Each entry lists the ranges of sample IDs that are one source although their oxide analyses differ. The
# first is one laboratory. In the others, the analyses lie on the mixing line of one fly ash and one slag.
MERGED_SOURCE_ID_RANGES = [
    [(1, 128)],
    [(399, 405)],
    [(498, 538)],
    [(586, 593)],
    [(806, 808)],
    [(1021, 1037), (1231, 1269)],
    [(1043, 1058)],
    [(1217, 1226)],
    [(1386, 1398)],
    [(1399, 1596)],
]
UNKNOWN_CURING_ID_RANGE = (1231, 1239)
#: One study tested 360, 420 and 450 kg/m³ of binder. The files add linear interpolations at other contents.
INTERPOLATED_ID_RANGE = (1472, 1589)
INTERPOLATED_BINDER_KG = (370, 380, 390, 400, 410, 430, 440)
CONVERSION_NOTES = {
    "curing_time_h": "days, converted to hours; 0 is ambient",
    "rest_time_h": "days, converted to hours",
    "silicate_sio2_pct": "kg/m³, converted to % of the silicate",
    "silicate_na2o_pct": "kg/m³, converted to % of the silicate",
}
LITERATURE_PROVENANCE = Provenance(
    "literature",
    "measured literature data",
    caveat="They pool many laboratories, and are not the papers' own, which are unpublished.",
    credit="Völker, Kruschwitz, Moreno Torres, Zia, Firdous and Stephan extracted them for the German "
    "federal materials institute (BAM) from the compilation of Xie et al. (2020).",
    publishable=False,  # the files have no licence
    derived=[*RATIO_COLUMNS, "naoh_solid_kg", "water_kg"],
)
NOTES = (
    "Völker, Kruschwitz, Moreno Torres, Zia, Firdous and Stephan, for the German federal materials institute "
    "(BAM), extracted these results from the compilation of Xie, Visintin, Zhao and Gravina (2020). Their "
    "files state no licence, so this book shows scores and figures, and omits the rows from its pages.",
    "The files name no study, so the binder's oxide analysis identifies the fly ash source. Samples 1 to 128 "
    "count as one laboratory, and a slag blend is assigned to the source of its fly ash. A few sources may "
    "still be the same fly ash with a typing error in the analysis.",
    "Samples 1231 to 1239 report 28 days of curing at 70 °C, but were also tested at 1 and 7 days. Their "
    "28-day results are kept with a blank curing time, so an analysis that needs the curing time omits them.",
    "Among samples 1472 to 1589, only those with 360, 420 or 450 kg/m³ of binder were cast. Most of the "
    "others lie within 0.1 MPa of a linear interpolation between them, so they are excluded.",
    "The mass of NaOH solids is derived from the molarity and the solution's actual density. The files' "
    "column for it assumes a density of 1 kg/L, and is not used.",
)


def _read_file(path: Path) -> pd.DataFrame:
    """Read one file. Its name gives the specimen, and the header of its last column gives the age."""
    table = pd.read_csv(path)
    strength_header = table.columns[-1]
    shape, size = path.name.split("_")[1:3]
    age_days = float(strength_header.split("-")[0])
    specimen = f"{'cube' if shape == 'cube' else 'cylinder'} {size}"
    return table.rename(columns={strength_header: "strength_mpa"}).assign(
        age_days=age_days, specimen=specimen
    )


def _make_source_names(mixes: pd.DataFrame, sample_ids: pd.Series) -> pd.Series:
    """Return each row's source name, which contains the first sample ID of that source."""
    first_ids = sample_ids.groupby([mixes[oxide] for oxide in OXIDE_COLUMNS]).transform("min")
    for id_ranges in MERGED_SOURCE_ID_RANGES:
        source_mask = np.any([first_ids.between(*id_range) for id_range in id_ranges], axis=0)
        first_ids = first_ids.mask(source_mask, id_ranges[0][0])
    return first_ids.map("source {:04d}".format)


def read_literature() -> Dataset:
    """Read and clean the nine files. The index `row` numbers their rows from 1, in order of file name."""
    tables = [_read_file(path) for path in fetch_literature_files()]
    raw_table = pd.concat(tables, ignore_index=True)
    # A file has no column for a binder that none of its mixes contains.
    raw_table = raw_table.fillna(dict.fromkeys(["GGBFS (kg/m3)", *OTHER_BINDER_HEADERS], 0))
    raw_table.index = pd.RangeIndex(1, len(raw_table) + 1, name="row")
    sample_ids = raw_table.Idx_Sample

    numeric_columns = [*COLUMNS_BY_HEADER.values(), "age_days", "strength_mpa"]
    mixes = raw_table.rename(columns=COLUMNS_BY_HEADER)[numeric_columns].astype(float)
    duration_columns = ["curing_time_h", "rest_time_h"]
    mixes[duration_columns] = (24 * mixes[duration_columns]).round(3)
    mixes[SILICATE_COLUMNS] = (100 * mixes[SILICATE_COLUMNS].div(mixes.sodium_silicate_kg, axis=0)).round(1)
    mixes["specimen"] = raw_table.specimen
    interpolated_mask = (mixes.fly_ash_kg + mixes.slag_kg).round().isin(INTERPOLATED_BINDER_KG)
    interpolated_mask &= sample_ids.between(*INTERPOLATED_ID_RANGE)
    # Rows that differ only in the rest period may also be duplicates, which would leak into the test set.
    duplicate_mask = mixes.drop(columns="rest_time_h").join(raw_table[OTHER_BINDER_HEADERS]).duplicated()
    exclusion_masks = {
        "repeats an earlier row's mix and result": duplicate_mask,
        "cured for longer than its age": mixes.curing_time_h > 24 * mixes.age_days,
        "contains cement, silica fume, kaolin or another third binder": raw_table[OTHER_BINDER_HEADERS].sum(
            axis=1
        )
        > 0,
        "was interpolated, and not measured": interpolated_mask,
    }
    reasons = pd.Series(
        np.select(list(exclusion_masks.values()), list(exclusion_masks), ""), raw_table.index, name="reason"
    )
    mixes["source"] = _make_source_names(mixes, sample_ids)
    mixes.loc[sample_ids.between(*UNKNOWN_CURING_ID_RANGE), "curing_time_h"] = np.nan

    column_map = pd.DataFrame({"header": list(COLUMNS_BY_HEADER), "column": list(COLUMNS_BY_HEADER.values())})
    column_map.insert(1, "role", column_map.column.map(get_column_role))
    column_map["note"] = column_map.column.map(CONVERSION_NOTES).fillna("")
    excluded_rows = reasons[reasons != ""].reset_index()
    return Dataset(
        add_derived_columns(mixes[reasons == ""]), LITERATURE_PROVENANCE, column_map, excluded_rows, NOTES
    )


def fetch_literature_files() -> list[Path]:
    """Return the paths of the nine files, verified against `SHA256`. Only a missing file is downloaded."""
    directory = Path(os.environ.get("GPC_NB_DATA") or platformdirs.user_cache_dir("gpc-nb")) / "literature"
    for name, sha256 in SHA256.items():
        path = directory / name
        if path.exists():
            # pooch would overwrite a modified file, which may contain a user's corrections.
            if pooch.file_hash(str(path)) != sha256:
                raise InputError(f"{path} differs from the published file. Move it and run again.")
            continue
        try:
            pooch.retrieve(URL + name, sha256, fname=name, path=directory)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The literature data could not be downloaded ({type(error).__name__} on {name}). "
                f"Save these files from {URL} into {directory}, or set GPC_NB_DATA to a directory that has "
                f"them in literature/: {', '.join(SHA256)}."
            ) from error
    return [directory / name for name in SHA256]
