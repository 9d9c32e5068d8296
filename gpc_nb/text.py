"""Text utilities: format lists and numbers, match names, and escape user text for each output format."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from rapidfuzz import fuzz, process

from gpc_nb.errors import InputError


def join_with_and(items: Iterable[object]) -> str:
    """Join items for use in a sentence.

    :param items: The items, each converted with `str`.
    :returns: The items separated by commas and a final "and", or "none" if `items` is empty.

    >>> from gpc_nb import join_with_and
    >>> join_with_and(["fly ash", "slag", "water"])
    'fly ash, slag and water'
    """
    *leading_items, last_item = [*map(str, items)] or ["none"]
    return f"{', '.join(leading_items)} and {last_item}" if leading_items else last_item


def format_truncated_list(items: Iterable[object], max_count: int = 8) -> str:
    """List the first distinct items, followed by the count of the remaining ones.

    :param items: The items, each converted with `str`.
    :param max_count: The maximum number of items to list.
    :returns: The items separated by commas.

    >>> format_truncated_list([4, 5, 5, 6, 7], max_count=2)
    '4, 5 and 2 more'
    """
    distinct_items = list(dict.fromkeys(items))
    text = ", ".join(map(str, distinct_items[:max_count]))
    omitted_count = len(distinct_items) - max_count
    return f"{text} and {omitted_count} more" if omitted_count > 0 else text


def parse_name_list(names: Sequence[str] | str | None) -> list[str]:
    """Return `names` as a list. A string is split at commas, because papermill's `-p` passes no lists."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",")]
    return list(names or [])


def find_nearest_name(name: str, valid_names: Collection[str], min_similarity_pct: float) -> str | None:
    """Return the valid name most similar to `name`, ignoring case, or None below `min_similarity_pct`."""
    match = process.extractOne(
        name, list(valid_names), scorer=fuzz.ratio, processor=str.lower, score_cutoff=min_similarity_pct
    )
    return match[0] if match else None


def check_names(names: Iterable[str], valid_names: Collection[str], description: str) -> None:
    """Raise `InputError` for the first of `names` that is not in `valid_names`, and suggest the nearest.

    `description` refers to `valid_names` in the message, as in "the columns of batch_mix".
    """
    for name in names:
        if name not in valid_names:
            suggestion = find_nearest_name(name, valid_names, min_similarity_pct=60)
            hint = (
                f"Did you mean {suggestion!r}?" if suggestion else f"Choose from: {', '.join(valid_names)}."
            )
            raise InputError(f"{name!r} is not among {description}. {hint}")


def collapse_whitespace(text: str) -> str:
    """Replace each run of whitespace or control characters, which XML forbids, with one space."""
    return " ".join(re.sub(r"[\x00-\x1f]", " ", text).split())


def escape_markdown(text: str) -> str:
    """Escape `text` for Markdown and HTML. Each `$` and backslash gets a `<span>`, so MathJax skips it."""
    text = re.sub(
        r"[&<>\"'*_`\[\]#|~{}$\\@]|:(?=//)|^[-+=]",
        lambda match: f"&#{ord(match[0])};",
        collapse_whitespace(text),
    )
    # A leading "1." or "1)" would start a numbered list.
    text = re.sub(r"^(\d+)([.)])(?= |$)", lambda match: f"{match[1]}&#{ord(match[2])};", text)
    return re.sub("&#(36|92);", r"<span>\g<0></span>", text)


def escape_formula(cell: Any) -> Any:
    """Prefix an apostrophe to a CSV `cell` that a spreadsheet application would evaluate as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell


def make_match_key(text: str) -> str:
    """Return `text` without the case, spacing, brackets and final stop in which spellings may differ."""
    return re.sub(r"[\s()\[\]_]|\.$", "", normalize_text(text))


@lru_cache(maxsize=2**16)
def normalize_text(text: str) -> str:
    """Remove differences of case, spacing and typography: `Na₂SiO₃ ` becomes `na2sio3`."""
    text = (
        unicodedata.normalize("NFKC", text.replace("º", "°").replace("˚", "°")).casefold().replace("−", "-")
    )
    return " ".join(
        "".join(character for character in text if unicodedata.category(character) != "Cf").split()
    )


def format_number(value: float, digits: int) -> str:
    """Format `value` with `digits` decimals and a Unicode minus. From 1e7, use scientific notation."""
    text = f"{value:z,.{digits}f}" if abs(value) < 1e7 else f"{value:.1e}"
    return text.replace("-", "−")


def format_p_value(p_value: float) -> str:
    """Format `p_value` with five decimals, as the ResNet paper does."""
    return "< 0.00001" if p_value < 1e-5 else f"{p_value:.5f}"
