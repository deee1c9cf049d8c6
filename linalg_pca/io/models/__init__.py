"""A fit saved as a NumPy archive, with no pickle. docs/model-format.md describes the file.

schema.py     what the file holds, and how that maps to a fit
archive.py    writing and reading the zip
faults.py     the checks on what was read
format_1.py   what is inferred for a file in the first format
"""

import os
from typing import Any

from linalg_pca.core.errors import InputError
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.io.models import format_1
from linalg_pca.io.models.archive import read_archive, write_archive
from linalg_pca.io.models.faults import find_fault
from linalg_pca.io.models.schema import HEADER_DEFAULTS, VERSION, arrays_of, fit_of, header_of


def save(fit: Any, path: str | os.PathLike[str]) -> None:
    """Write a fit to `path`, whole or not at all. The name is used as given.

    `fit` is a `PCAResult` or a fitted `PCA`, whose `result_` is then what is saved.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     lp.save(lp.pca([[0, 0], [1, 0], [2, 0]]), f"{folder}/model.npz")
    ...     lp.load(f"{folder}/model.npz").variances
    array([1., 0.])
    """
    fit = require_fit(fit)
    write_archive(path, header_of(fit), arrays_of(fit))


def load(path: str | os.PathLike[str]) -> PCAResult:
    """Read a fit that `save` wrote. Nothing in the file is ever run.

    Raises
    ------
    InputError
        If the file is missing, damaged, not a model, or in a newer format.
    """
    header, arrays = read_archive(path)
    version = header.get("version")
    if version not in range(1, VERSION + 1):
        raise InputError(
            f"{path} is in model format {version!r}, and this release reads up to format "
            f"{VERSION}. Upgrade linalg-pca, or fit again."
        )
    header = HEADER_DEFAULTS | header
    if version == 1:
        header, arrays = format_1.with_placeholders(header, arrays)
    fault = find_fault(header, arrays)
    if fault:
        raise InputError(f"{path} is damaged: {fault}. Fit and save it again.")
    fit = fit_of(header, arrays)
    return format_1.completed(fit) if version == 1 else fit
