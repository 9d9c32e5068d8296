"""Keywords that give evidence of a column's role or material class. They match normalised headers."""

import re

from gpc_nb.text import normalize_text

#: In order of precedence, so that "steel slag aggregate" is an aggregate and "water reducer" an admixture.
MATERIAL_PATTERNS = {
    "fibre": r"fib(re|er|ra)|纤维",
    "admixture": (
        r"plastici[sz]|plasticid|admixture|reducer"
        r"|retarder|accelerator|\b([hm]rwra?|vma|sp)\b|减水剂"
    ),
    "aggregate": r"ag+rega|\bagg\b|sand|gravel|\bstone|cullet|\b[rn][cf]a\b|骨料|砂|石子",
    "activator": (
        r"silicate|na ?2 ?si ?o ?3|k2sio3|\b(na ?o ?h|koh)\b"
        r"|hydroxide|activator|water ?glass|na2co3|水玻璃"
    ),
    "precursor": (
        r"(\b|fly)ash\b|slag|\bggbf?s\b|fume|kaolin"
        r"|(\b|portland)[cs][ei]mento?\b|\bopc\b|pozzolan|red mud|水泥|粉煤灰|矿渣"
    ),
    "water": r"\bwater\b|\b[aá]gua\b|^水\b",
}
#: A header that names a material and one of these gives a property of the material, and not its amount.
PROPERTY_PATTERN = re.compile(
    r"size|length|diamet|densit|gravity|\bsg\b|type|class\b"
    r"|grade|source|fineness|modul|strength|absor|moisture"
    r"|molar|\bmol\b|conc|temp|aspect|ratio|\bvalue\b|index|rate\b"
    r"|consistency|abrasion|^has | binder$|[a-z]o\d\b|\bcao\b"
)
COMPRESSIVE_PATTERN = re.compile(
    r"compres|\b(f ?[cç][kmu]?|u?cs)(\b|\d)|抗压强度|^强度|圧縮強度|압축 ?강도|прочность|druckfestigkeit"
    r"|bas[ıi]n[cç] dayan|kuat tekan|cường độ (chịu )?nén|^r[eé]sist[eêa]nc\w+( (mpa|\d+ d\w*))*$"
)
EXPOSURE_PATTERN = re.compile(
    r"acid|sul(f|ph)at|h2so4|\bhcl\b|(mg|na2)so4|immers|submer|soak"
    r"|expos|freez|thaw|cycles|\bftc\b|\bfire\b|elevated|furnace temp"
    r"|sea ?water|attack|冻融|侵蚀"
)
#: Properties that are always measured on the concrete, unless the header names one of its materials.
RESPONSE_PATTERN = re.compile(
    r"strength|compres|tensi|flex|split|rupture|slump|flow"
    r"|spread|funnel|\b[lu] ?box|\bj ?ring|\bt ?50+\b|setting"
    r"|pulse|charge|shrink|elastic|young|poisson|toughness"
    r"|rebound|resistivity|conductivity|sorptivity|permeab"
    r"|penetration|loss\b(?! on ign)|\bload\b|workab"
    r"|compaction factor|viscosity|yield stress|air content|depth"
    r"|expansion|strain|(mass|weight|length) (change|gain)|deviation"
    r"|\b(sd|std|stdev|dev|cov|upv|rcpt|sts|moe|gpa|mpa|psi|kn)\b"
    r"|强度|坍落度|扩展度|流动度|凝结|tra[cç]+[aãi]|abatimento|asentamiento|festigkeit"
)
#: Properties that are measured on the concrete or on one of its materials.
PROPERTY_OR_RESPONSE_PATTERN = re.compile(
    r"tensile strength|elastic|strength (class|grade)|"
    r"densi|dichte|unit weight|absor|poros|\bvoids?\b|密度|吸水率|孔隙率"
)
#: Properties that are set before the test.
INPUT_PATTERN = re.compile(
    r"ratio|content|dos(e|age)|replace|volume|fraction|temp"
    r"|time|duration|period|humid|\bdays?\b|cur(e|ing)|type"
    r"|size|length|diamet|fineness|blaine|modul|molar|conc"
    r"|\bmol\b|\bkg\b|\b[a-z]{1,4}/[a-z]|\b[a-z]{1,2}\d?o\d?\b"
)
#: A header that consists of these words alone identifies a row.
IDENTIFIER_PATTERN = re.compile(
    r"((mix(es|ture)?|batch|sample|specimen|cube|trial|series"
    r"|run|test|exp(eriment)?|rep(licate)?|set|data|item|record"
    r"|article|paper|source|ref|no|nr|num(ber)?|id|index|code|mark"
    r"|name|label|designation|description|serial|s ?[nlr]|s(?= no)|row"
    r"|of|measurements) ?)+"
)
LABEL_PATTERN = re.compile(
    r"\b(id|idx|notes?|remarks?|comments?|date|year|doi|url"
    r"|link|page|title|journal|operator|technician|client"
    r"|(cast|tested|checked) by|authors?|references?"
    r"|gwp)\b|cost|price|footprint|emission|embodied|deliver|predict"
    r"|customer|project|student|\be ?mail|phone|co2(?!.*(cur|conc|press))|编号|序号|备注"
)


def normalize_header(header: str) -> str:
    """Return `header` in lower case, with a space in place of all punctuation but `/`."""
    return " ".join(re.sub(r"[^\w/]|_", " ", normalize_text(header)).split())


def find_material(search_text: str) -> str:
    """Return the class of the material that `search_text` names, or ""."""
    return next((name for name, pattern in MATERIAL_PATTERNS.items() if re.search(pattern, search_text)), "")


def is_material_property(search_text: str) -> bool:
    """Return whether `search_text` describes a raw material, as `cement strength` does."""
    is_of_concrete = re.search("concrete|mortar|paste|geopolymer", search_text)
    return find_material(search_text) not in ("", "water") and not is_of_concrete
