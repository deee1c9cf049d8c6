"""A fit saved as a NumPy archive, with no pickle. docs/model-format.md describes the file."""

import io
import json
import os
import tokenize
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from linalg_pca.core.errors import InputError
from linalg_pca.core.results import Array
from linalg_pca.core.rounding import storage_epsilon
from linalg_pca.fit.concentration import concentration_of
from linalg_pca.fit.result import PCAResult, require_fit
from linalg_pca.io.atomic import atomic_write
from linalg_pca.tables.table import Imputation
from linalg_pca.tables.weights import Profile

FORMAT, VERSION = "linalg-pca", 2

# Each array's shape, in columns d, components k, or any length.
_SHAPES = {
    "axes": "dk",
    "variances": "k",
    "standard_deviations": "k",
    "ratios": "k",
    "origin": "d",
    "remainder": "d",
    "column_deviations": "d",
    "residual_variance": "",
    "dropped_variances": "*",
    "whitening": "k",
    "epsilon": "d",
    "concentration": "",
    "weight_profile": "2*",
    "imputation": "2",
}
_OPTIONAL = ("dropped_variances", "whitening", "weight_profile", "imputation")
_SIGNED = ("axes", "origin", "remainder")
# A variance overflows long before its standard deviation does. Whitening divides rounding by ∞.
_MAY_BE_INFINITE = ("variances", "residual_variance", "dropped_variances", "whitening")
_POSITIVE = ("whitening", "concentration", "weight_profile")
_HEADER_TYPES: dict[str, tuple[type, ...]] = {
    "standardized": (bool,),
    "n_rows": (int,),
    "weight": (int, float),
    "sample_size": (int, float),
    "ddof": (int, float),
    "feature_names": (list, type(None)),
    "frame_library": (str, type(None)),
    "route": (str,),
    "solver": (str,),
    "refined": (bool,),
}
# What the zip, npy and JSON readers raise on bytes that are not theirs.
_UNREADABLE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    KeyError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    TypeError,
    ValueError,
)


def save(fit: PCAResult, path: str | os.PathLike[str]) -> None:
    """Write a fit to `path`, whole or not at all. The name is used as given.

    Examples
    --------
    >>> import linalg_pca as lp
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     lp.save(lp.pca([[0, 0], [1, 0], [2, 0]]), f"{folder}/model.npz")
    ...     lp.load(f"{folder}/model.npz").variances
    array([1., 0.])
    """
    header = {"format": FORMAT, "version": VERSION}
    header |= {key: getattr(require_fit(fit), key) for key in _HEADER_TYPES}
    text = json.dumps(header, default=lambda scalar: scalar.item())
    private = {
        "whitening": fit._whitening,
        "epsilon": np.broadcast_to(fit._epsilon, len(fit.axes)),
        "concentration": fit._concentration,
        "weight_profile": fit._uneven_weights,
        "imputation": fit._imputation,
    }
    members = {name: private[name] if name in private else getattr(fit, name) for name in _SHAPES}
    arrays: Any = {name: array for name, array in members.items() if array is not None}
    with atomic_write(path) as draft, draft.open("wb") as file:
        np.savez(file, header=np.bytes_(text), **arrays)


def load(path: str | os.PathLike[str]) -> PCAResult:
    """Read a fit that `save` wrote. Nothing in the file is ever run.

    Raises
    ------
    InputError
        If the file is missing, damaged, not a model, or in a newer format.
    """
    header, arrays = _read(path)
    version = header.get("version")
    if version not in (1, VERSION):
        raise InputError(
            f"{path} is in model format {version!r}, and this release reads up to format "
            f"{VERSION}. Upgrade linalg-pca, or fit again."
        )
    if version == 1:
        header, arrays = _padded_to_format_2(header, arrays)
    if fault := _array_fault(arrays) or _header_fault(header, len(arrays["axes"])):
        raise InputError(f"{path} is damaged: {fault}. Fit and save it again.")
    fit = _as_result(header, arrays)
    return _completed_from_format_1(fit) if version == 1 else fit


def _as_result(header: dict[str, Any], arrays: dict[str, Any]) -> PCAResult:
    fields: dict[str, Any] = {name: header[name] for name in _HEADER_TYPES}
    fields["feature_names"] = header["feature_names"] and tuple(header["feature_names"])
    profile = arrays.pop("weight_profile", None)
    filled = arrays.pop("imputation", None)
    return PCAResult(
        residual_variance=float(arrays.pop("residual_variance")),
        dropped_variances=arrays.pop("dropped_variances", None),
        _whitening=arrays.pop("whitening", None),
        _epsilon=arrays.pop("epsilon"),
        _concentration=float(arrays.pop("concentration")),
        _uneven_weights=None if profile is None else Profile(*profile),
        _imputation=None if filled is None else Imputation(int(filled[0]), float(filled[1])),
        **arrays,
        **fields,
    )


def _padded_to_format_2(header: dict[str, Any], arrays: dict[str, Array]) -> tuple[Any, Any]:
    """Stand in for what format 1 lacks, so that the same checks serve both."""
    added = {
        "epsilon": np.zeros(np.shape(arrays.get("axes", ()))[:1]),
        "concentration": np.ones(()),
    }
    return header | {"sample_size": header.get("n_rows")}, arrays | added


def _completed_from_format_1(fit: PCAResult) -> PCAResult:
    """Infer what format 1 did not record. None of it changes a score."""
    were_shares = fit.weight < fit.n_components + 1
    return replace(
        fit,
        sample_size=float(fit.n_rows if were_shares else fit.weight),
        _epsilon=storage_epsilon(fit.axes.dtype),
        _concentration=_safe_concentration(fit),
    )


def _safe_concentration(fit: PCAResult) -> float:
    dropped = fit.dropped_variances
    if dropped is not None and fit.squares_are_safe and dropped.any():
        return concentration_of(dropped.astype(np.float64))
    # No dropped variance exceeds the last kept one. That bound gives the widest Q limit.
    last = float(fit.standard_deviations[-1])
    return (last / fit.residual_deviation) ** 2 if 0 < last < fit.residual_deviation else 1.0


def _read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Array]]:
    try:
        file = Path(path).open("rb")  # noqa: SIM115 (only its own errors mean a wrong name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the name.") from error
    try:
        with file, zipfile.ZipFile(file) as archive:
            _require_intact(archive)
            header = json.loads(_member(archive, "header").item())
            if header["format"] != FORMAT:
                raise ValueError(header["format"])
            present = [name for name in _SHAPES if f"{name}.npy" in archive.namelist()]
            return header, {name: _member(archive, name) for name in present}
    except _UNREADABLE as error:
        raise InputError(
            f"{path} is not a saved model, or is damaged. Make one with save, or with fit --save."
        ) from error


def _require_intact(archive: zipfile.ZipFile) -> None:
    """No checksum covers the zip's directory, where a flipped bit could hide an optional array."""
    for entry in archive.infolist():
        archive.open(entry).close()  # This compares the two copies of its name.
        if b".npy" in entry.comment + entry.extra:
            raise zipfile.BadZipFile("One entry of the directory has run over the next.")


def _member(archive: zipfile.ZipFile, name: str) -> Array:
    checked = io.BytesIO(archive.read(f"{name}.npy"))  # The checksum comes before any parsing.
    array = np.lib.format.read_array(checked, allow_pickle=False)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _array_fault(arrays: dict[str, Array]) -> str | None:
    axes = arrays.get("axes", np.empty(0))
    if axes.ndim != 2 or not axes.size:
        return "it has no matrix of axes"
    if absent := [name for name in _SHAPES if name not in (*arrays, *_OPTIONAL)]:
        return f"it lacks {absent[0]}"
    for name, array in arrays.items():
        any_length = array.shape[-1] if array.ndim else 0
        sizes = {"d": axes.shape[0], "k": axes.shape[1], "2": 2, "*": any_length}
        if array.dtype not in (np.float32, np.float64):
            return f"{name} holds {array.dtype}, not float32 or float64"
        if array.shape != tuple(sizes[letter] for letter in _SHAPES[name]):
            return f"{name} has shape {array.shape}, and axes has {axes.shape}"
        if not _is_possible(name, array):
            return f"{name} holds an impossible value"
    if (np.diff(arrays["standard_deviations"]) > 0).any():
        return "its components are out of order"
    return None if _is_orthonormal(axes) else "its axes are not orthonormal"


def _is_possible(name: str, array: Array) -> bool:
    if name not in _MAY_BE_INFINITE and not np.isfinite(array).all():
        return False
    if name == "epsilon" and (array > np.finfo(np.float16).eps).any():
        return False
    return name in _SIGNED or bool((array > 0 if name in _POSITIVE else array >= 0).all())


def _is_orthonormal(axes: Array) -> bool:
    """Test WᵀW = I on one vector, which costs no more than reading W."""
    probe = np.cos(np.arange(axes.shape[1]))
    return bool(np.abs(axes).max() < 2 and np.abs(axes.T @ (axes @ probe) - probe).max() < 1e-3)


def _header_fault(header: dict[str, Any], d: int) -> str | None:
    for name, types in _HEADER_TYPES.items():
        if name not in header or type(header[name]) not in types:
            return f"its header has no valid {name}"
    names = header["feature_names"]
    if names is not None and not (all(type(n) is str for n in names) and len(names) == d):
        return f"it does not name each of its {d} columns"
    if not 0 < header["sample_size"] < np.inf:
        return "its sample_size is impossible"
    if not (header["n_rows"] > 0 and -np.inf < header["ddof"] < header["weight"] < np.inf):
        return "its n_rows, weight and ddof do not agree"
    return None
