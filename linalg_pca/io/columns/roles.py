"""Which columns are measurements, which are labels, and why."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from linalg_pca.core.errors import InputError
from linalg_pca.core.text import listed
from linalg_pca.io.cells import are_measurements, is_gap, is_number, plain_values
from linalg_pca.io.columns.names import column_names, existing, model_columns, resolve
from linalg_pca.io.opened import OpenFile
from linalg_pca.io.options import Options

# The reasons for setting a column aside that other code acts on.
EMPTY = "empty"
EXCLUDED = "excluded"
LABEL = "label"
TEXT = "text"
WEIGHTS = "weights"
ROW_NAMES = "row names"
IDENTIFIER = "identifier"
SUPPLEMENTARY = "supplementary"
UNASSIGNED_READS = "counts of reads that belong to no gene"
# Either the name or the values suggest labels, but not both. The user must then choose.
AMBIGUOUS = "ambiguous"

# A column that runs 1, 2, 3 for fewer rows than this may well be a measurement.
MIN_COUNTER_ROWS = 10
# Row numbers fill at least this share of their range, even after some rows were removed.
MIN_DENSITY = 0.5
# A leading zero marks a code of this many digits. Shorter ones may be hours or angles: 07, 045.
MIN_CODE_DIGITS = 4
MIN_DATE_DIGITS = len("yymdd")

_ROW_NAMES = re.compile(r"row[._ ]?names?|unnamed: 0(\.\d+)?|__index_level_\d+__", re.IGNORECASE)
# What a row may stand for. Alone, such a name could also head a count or a yes-or-no column.
_ITEM = (
    "(u?subj(ect)?|pat(ient)?|participant|respondent|person|individual|student|child|family|user"
    "|customer|employee|animal|sample|specimen|obs(ervation)?|case|record|item|object|trial|run"
    "|plot|site|station|study|pair|game)"
)
_IDENTIFIER = re.compile(
    rf"(?i:(.*[\W_])?(f|i|u|uu)?id|id[\W_].*|{_ITEM}[\W_]?(id|n[or]\.?))|.*[a-z]I[Dd]"
)
# Names for row numbers, if no value repeats.
_SERIAL = re.compile(
    r"#|№|n[or]\.?|index|idx|[ps]id|row|obs|case|(.*[\W_])?(no|nr)\.", re.IGNORECASE
)
# These may name a measurement too, such as nitric oxide, so they need dense values as well.
_SERIAL_OR_QUANTITY = ("", "no", "index", "obs")
# Under these names, values that count up or have leading zeros are labels.
_KEY = re.compile(
    rf"(?i){_ITEM}|n|id.*|.*(no|nr|num|number|code|key|rank|zip|plz|fips|phone|(?-i:ID))"
)
# Under these names, values that count up are measurements.
_QUANTITY = re.compile(r"(?i)(t|x|time|age|day|week|month|year|dose|depth|count)([\W_].*)?")
_DATE = re.compile(r"(.*[\W_])?(date|datetime|timestamp)", re.IGNORECASE)
# PLINK writes these before the genotypes. One such name proves nothing: MAT may be a temperature.
_PEDIGREE = frozenset(
    {"FID", "#FID", "IID", "#IID", "SID", "PAT", "MAT", "SEX", "PHENOTYPE", "PHENO1"}
)
MIN_PEDIGREE_COLUMNS = 3
_FRACTION = re.compile(r"[.,]\d*[1-9]")


class Roles(NamedTuple):
    """Columns by name. ``set_aside`` gives the reason for each one that is not used."""

    used: list[str]
    labels: list[str]
    weights: str | None
    set_aside: dict[str, str]

    @property
    def numeric(self) -> list[str]:
        """The columns that are read as numbers: the used ones, and then the weights."""
        return [*self.used, self.weights] if self.weights else self.used

    def row_names(self, cells: Mapping[str, list[str]], rows: Sequence[int]) -> list[str]:
        """Name some rows by the `cells` of their labels, with their numbers if those repeat."""
        for name in self.labels:
            if self.set_aside[name] in (ROW_NAMES, IDENTIFIER):
                return cells[name]
        names = [name for name in self.labels if self.set_aside[name] != SUPPLEMENTARY]
        if not names:
            return [f"row {row}" for row in rows]
        first = cells[names[0]]
        all_differ = len(set(first) - {""}) == len(first) > 1
        if all_differ and self.set_aside[names[0]] == TEXT:
            return first
        return [f"{cell} (row {row})" for cell, row in zip(first, rows, strict=True)]

    def require_numbers(self) -> None:
        if not self.used:
            raise InputError(
                f"No column of numbers is left among {listed(list(self.set_aside))}. "
                "Name the numeric ones with --columns, or check --delimiter and --header."
            )


class Choices:
    """What the options, or a model, say about the variables that have these `names`.

    `fitted` gives a model's variables, in their order. `expand` returns the names that an option's
    lists and ranges stand for. Errors call a variable a `noun`: "column" or "row".
    """

    def __init__(
        self,
        names: Sequence[str],
        options: Options,
        fitted: Sequence[str] | None,
        expand: Callable[[Sequence[str]], list[str]],
        noun: str,
    ) -> None:
        self._names = names
        self._for_a_model = bool(fitted)
        self._chosen = model_columns(fitted, names, noun) if fitted else expand(options.columns)
        self._weights = None if options.weights is None else existing(options.weights, names, noun)
        self.set_aside = dict.fromkeys(expand(options.exclude), EXCLUDED)
        self.set_aside |= dict.fromkeys(expand(options.labels), LABEL)
        if self._weights:
            self.set_aside[self._weights] = WEIGHTS

    def roles(self, guess: Callable[[int, bool], str | None]) -> Roles:
        """Give every variable its role.

        For one that no option names, `guess(j, leading)` returns a reason to set it aside, or None.
        `j` is its position, and `leading` says that no measurement comes before it.
        """
        chosen = (name for name in self._chosen if self._for_a_model or name not in self.set_aside)
        used = dict.fromkeys(chosen)  # An ordered set.
        labels = []
        set_aside = {}
        for j, name in enumerate(self._names):
            if name in used:
                continue
            reason = self.set_aside.get(name) or guess(j, not used)
            if reason and reason not in (EMPTY, AMBIGUOUS, UNASSIGNED_READS):
                set_aside[name] = reason
                if reason not in (EXCLUDED, WEIGHTS):
                    labels.append(name)
            elif self._chosen:
                set_aside[name] = "not in the model" if self._for_a_model else "not chosen"
            elif reason:
                set_aside[name] = reason
            else:
                used[name] = None
        return Roles(list(used), labels, self._weights, set_aside)


def assign_roles(opened: OpenFile, options: Options, fitted: Sequence[str] | None = None) -> Roles:
    """Decide each column's role. `fitted` gives the exact columns to use, in their order."""
    names = column_names(opened)
    gaps = options.gaps
    has_pedigree = sum(name.upper() in _PEDIGREE for name in names) >= MIN_PEDIGREE_COLUMNS

    def guess(j: int, leading: bool) -> str | None:
        if reason := _why_not_measured(opened, j, gaps):
            return reason
        if has_pedigree and names[j].upper() in _PEDIGREE:
            return "PLINK's pedigree and phenotype"
        if fitted or options.columns or j in opened.declared_numeric:  # Nothing is left to ask.
            return None
        return AMBIGUOUS if _look_like_labels(names[j], opened.sample[j], leading) else None

    roles = Choices(names, options, fitted, partial(resolve, names=names), "column").roles(guess)
    for name, reason in roles.set_aside.items():
        if reason == AMBIGUOUS:
            raise ambiguous_column(name, opened.sample[names.index(name)])
    return roles


def _why_not_measured(opened: OpenFile, j: int, gaps: frozenset[str]) -> str | None:
    """Return why a column is set aside. Numbers are labels only if name and values both say so."""
    if j in opened.declared_labels:
        return opened.declared_labels[j]
    if opened.names is None and j in opened.declared_numeric:
        return None
    name = f"V{j + 1}" if opened.names is None else opened.names[j]
    cells = opened.sample[j]
    if _ROW_NAMES.fullmatch(name):
        return ROW_NAMES
    if name == "" and j == 0 and any(cells):
        all_numbers = all(is_number(cell) or is_gap(cell, gaps) for cell in cells)
        return AMBIGUOUS if all_numbers and any(map(_FRACTION.search, cells)) else ROW_NAMES
    if plain_values(cells) is None:
        cells = [cell for cell in cells if not is_gap(cell, gaps)]
        if not cells:
            return EMPTY
        if not are_measurements(cells):
            return TEXT
    if _is_identifier(name, cells):
        return IDENTIFIER
    if j not in opened.declared_numeric and all(map(str.isdecimal, cells)):
        return _why_integers_are_labels(name, cells)
    return None


def _is_identifier(name: str, cells: Sequence[str]) -> bool:
    has_codes = re.fullmatch(_ITEM, name.lower()) and not all(map(is_number, cells))  # 135, 136A
    if has_codes or _IDENTIFIER.fullmatch(name):
        return not any(map(_FRACTION.search, cells))
    return False


def _why_integers_are_labels(name: str, cells: Sequence[str]) -> str | None:
    if (name == "" or _SERIAL.fullmatch(name)) and len(set(cells)) == len(cells):
        in_conflict = name.lower() in _SERIAL_OR_QUANTITY and not _are_dense(cells)
        return AMBIGUOUS if in_conflict else "row numbers"
    if _KEY.fullmatch(name) and _counts_up(cells):
        return "row numbers"
    if _DATE.fullmatch(name) and min(map(len, cells)) >= MIN_DATE_DIGITS:
        return "dates"
    if _KEY.fullmatch(name) and _have_leading_zeros(cells):
        return "codes with leading zeros"
    return None


def _are_dense(cells: Sequence[str]) -> bool:
    numbers = list(map(float, cells))
    return len(numbers) >= MIN_DENSITY * (max(numbers) - min(numbers) + 1)


def _counts_up(cells: Sequence[str]) -> bool:
    start = 0 if "0" in cells[:1] else 1
    return len(cells) >= MIN_COUNTER_ROWS and all(c == str(i) for i, c in enumerate(cells, start))


def _have_leading_zeros(cells: Sequence[str]) -> bool:
    whole = all(cell.isdecimal() or is_gap(cell) for cell in cells)
    return whole and any(len(cell) >= MIN_CODE_DIGITS and cell[0] == "0" for cell in cells)


def _look_like_labels(name: str, cells: Sequence[str], leading: bool) -> bool:
    """Return whether the values suggest labels. Only a `leading` column can be row numbers."""
    counter = leading and _counts_up(cells) and not _QUANTITY.fullmatch(name)
    return counter or _have_leading_zeros(cells)


def ambiguous_column(name: str, cells: Sequence[str]) -> InputError:
    return InputError(
        f"Column {name!r:.60} holds {listed(cells[:3])}, …, which could be labels or "
        "measurements. Set it aside with --label, or list it with the others in --columns."
    )
