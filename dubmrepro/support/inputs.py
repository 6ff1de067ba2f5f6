"""What every public function does to its arguments before it looks at their values."""

from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def unmasked(values: Any) -> Any:
    """A masked array with NaN in its masked cells, and anything else as it is.

    ``np.asarray`` and scikit-learn drop a mask, and so take the fill values for data.
    """
    if isinstance(values, list | tuple) and values and np.ma.isMaskedArray(values[0]):
        values = np.ma.stack(values)
    if not np.ma.is_masked(values):
        return values
    kind = np.result_type(values, 0.0) if values.dtype.kind in "biufc" else object
    return values.astype(kind).filled(np.nan)


def finite(values: Any, name: str, *shape: int | str) -> np.ndarray:
    """An array of finite numbers. In ``shape``, if it is given, a word stands for any length."""
    x = np.asarray(unmasked(values))
    if x.dtype.kind not in "biufc" or not np.isfinite(x).all():
        at = f": see {np.argwhere(~np.isfinite(x))[0]}" if x.ndim and x.dtype.kind in "fc" else ""
        raise ValueError(f"{name} must be finite numbers, with no NaN, infinity or masked cell{at}")
    fits = (isinstance(want, str) or n == want for n, want in zip(x.shape, shape, strict=True))
    if shape and not (x.ndim == len(shape) and all(fits)):
        raise ValueError(f"{name} must be of shape {shape}, not {x.shape}".replace("'", ""))
    return x


def in_range(value: Any, name: str, low: float, high: float, ends: str = "()") -> None:
    """Refuse all but a number in an interval. Unlike scikit-learn's check, this refuses NaN."""
    included = [end for end, bracket in zip((low, high), ends, strict=True) if bracket in "[]"]
    if not (isinstance(value, Real) and (low < float(value) < high or value in included)):
        raise ValueError(f"{name} must lie in {ends[0]}{low}, {high}{ends[1]}, not {value!r}")


def whole(value: Any, name: str, low: int, high: float = np.inf) -> None:
    """Refuse all but a whole number from ``low`` to ``high``."""
    if not (isinstance(value, Integral) and low <= int(value) <= high):
        span = f"from {low} to {high:,}" if high < np.inf else f"of at least {low}"
        raise ValueError(f"{name} must be a whole number {span}, not {value!r}")


def one_of(value: Any, name: str, choices: Collection) -> None:
    """Refuse all but these values."""
    if value not in list(choices):
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}")
