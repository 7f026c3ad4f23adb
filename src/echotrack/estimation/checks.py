"""Users' values to arrays that kernels can trust."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Array, Flags, Floats
from echotrack.compiled import kernel
from echotrack.errors import InputError
from echotrack.estimation.factors import factorize
from echotrack.estimation.sizes import Size, flexible

# How far a correlation may be off, which lets through a covariance that was made in single precision.
SLACK = 1e-6
FAULTS = ("has a value that is not finite", "has a negative variance", "is not symmetric", "has a negative eigenvalue")


def floats(name: str, value: Any, *, copy: bool = True) -> Floats:
    """A writable float64 array in C order, with NaN for masked values."""
    try:
        array = np.asanyarray(value)
        if array.dtype.kind in "biufO":
            plain = np.array(array, np.float64, order="C", copy=copy or not array.flags.behaved or None)
            return np.where(array.mask, np.nan, plain).copy() if isinstance(array, np.ma.MaskedArray) else plain
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}") from error
    raise InputError(f"{name} must be an array of real numbers, not of {array.dtype}")


def finite(name: str, value: ArrayLike) -> Floats:
    """`floats`, with no NaN or infinity."""
    array = floats(name, value)
    if np.count_nonzero(np.isfinite(array)) < array.size:
        raise InputError(f"{name} {FAULTS[0]}{place(~np.isfinite(array))}")
    return array


def place(wrong: Flags) -> str:
    """Where the first wrong value is, for a message."""
    return f" at {np.argwhere(wrong)[0].tolist()}" if wrong.ndim else ""


def positive(name: str, value: Any, count: int) -> Floats:
    """`count` values that are not negative, from one or from as many."""
    array = finite(name, value)
    if array.shape not in ((), (count,)) or (array < 0).any():
        raise InputError(f"{name} must be one number{f' or {count}' * (count > 1)}, not negative; found {value!r}")
    return np.broadcast_to(array, count)


def wrong_shape(name: str, found: tuple[int, ...], *expected: tuple[int | str, ...]) -> InputError:
    """The error for an array that has none of the expected shapes."""
    shapes = " or ".join(dict.fromkeys(str(shape).replace("'", "") for shape in expected))
    return InputError(f"{name} must have shape {shapes}, not {found}")


def as_matrix(name: str, array: Floats) -> Floats:
    """A number is a 1 × 1 matrix; a vector is a gain's column, or else a row."""
    return array.reshape((-1, 1) if name in ("G", "Gamma") else (1, -1)) if array.ndim < 2 else array


def matrix(name: str, value: ArrayLike) -> Floats:
    """One of a model's matrices, constant or changing by step."""
    array = as_matrix(name, floats(name, value) if name == "R" else finite(name, value))
    if array.ndim > 4 or 0 in array.shape[-2:]:
        raise wrong_shape(name, array.shape, ("·", "·"), ("steps", "·", "·"), ("series", "steps", "·", "·"))
    # The noise of a measurement that is missing may be missing too.
    return covariance(name, array, gaps=name == "R" and array.ndim > 2) if name in ("Q", "R") else array


def broadcastable(name: str, array: Floats, series: int | None, steps: int, *shape: int) -> Floats:
    """The array as (1 or series, 1 or steps, *shape)."""
    full = array.reshape((1,) * (2 + len(shape) - array.ndim) + array.shape)
    if full.shape[2:] != shape or len(full) not in (1, series) or full.shape[1] not in (1, steps):
        expected = [shape, (steps, *shape) if steps != 1 else shape, (series, steps, *shape) if series else shape]
        raise wrong_shape(name, array.shape[2:] if array.shape[:-2] == (1, 1) else array.shape, *expected)
    return full


def covariance(name: str, cov: Floats, *, gaps: bool = False) -> Floats:
    """`cov` (..., n, n), once each matrix is known to be a covariance. With `gaps`, NaN variances are let through."""
    n = cov.shape[-1]
    if cov.shape[-2] != n:
        hint = ". To give variances, use np.diag" * (cov.shape[-2] == 1)
        raise InputError(
            f"{name} must be square, ({cov.shape[-2]}, {cov.shape[-2]}) or ({n}, {n}), not {cov.shape}{hint}"
        )
    index, fault = _first_fault(flexible(n), cov.reshape(-1, n, n), gaps)
    if index >= 0:
        where = [int(i) for i in np.unravel_index(index, cov.shape[:-2])] if cov.size > n * n else ""
        raise InputError(f"{name}{where} is not a covariance: it {FAULTS[fault]}")
    return cov


@kernel
def _first_fault(size: Size, covs: Floats, gaps: bool) -> tuple[int, int]:
    """The first matrix that is no covariance, or -1, and its index in FAULTS. No test depends on the units."""
    n = len(size)
    scales, padded = np.empty(n), np.empty((n, n))
    for index in range(len(covs)):
        for i in range(n):
            if covs[index, i, i] < 0:
                return index, 1
            scales[i] = np.sqrt(covs[index, i, i])
        for i in range(n):
            for j in range(n):
                value, scale = covs[index, i, j], scales[i] * scales[j]
                if not (gaps and np.isnan(scale)):
                    if not np.isfinite(value):
                        return index, 0
                    if abs(value - covs[index, j, i]) > SLACK * scale:
                        return index, 2
                    if abs(value) > (1 + SLACK) * scale:
                        return index, 3
                padded[i, j] = 1 + SLACK if i == j else value / scale if scale > 0 else 0.0
        factorize(size, padded, padded)
        for i in range(n):
            if padded[i, i] <= 0:
                return index, 3
    return -1, 0


def no_infinity(z: Floats) -> None:
    if np.count_nonzero(np.isinf(z)):
        raise InputError(f"z has an infinite value{place(np.isinf(z))}; mark what is missing with NaN")


def measurements(z: ArrayLike, m: int | None) -> tuple[Floats, bool]:
    """`z` as (series, steps, m), and whether it came as a batch."""
    if isinstance(z, list) and z and np.ma.isMaskedArray(z[0]):
        z = np.ma.stack(z)
    array = floats("z", z, copy=False)
    if array.ndim == 1 and (m in (1, None) or not array.size):
        array = array.reshape(len(array), m or 1)
    if array.ndim not in (2, 3) or m not in (array.shape[-1], None):
        raise wrong_shape("z", array.shape, ("steps", m or "m"), ("series", "steps", m or "m"))
    no_infinity(array)
    return (array, True) if array.ndim == 3 else (array[None], False)


def prior(x0: ArrayLike, P0: ArrayLike, n: int | None, series: int) -> tuple[Floats, Floats]:
    """Means (series, n) and covariances (1 or series, n, n)."""
    mean, cov = np.atleast_1d(finite("x0", x0)), floats("P0", P0)
    n = n or mean.shape[-1]
    if mean.shape not in ((n,), (n, 1), (1, n), (series, n)) or not n:
        raise wrong_shape("x0", mean.shape, (n,), (series, n) if series > 1 else (n,))
    if cov.shape not in ((n, n), (1, n, n), (series, n, n)) and not cov.size == n == 1:
        raise wrong_shape("P0", cov.shape, (n, n), (series, n, n) if series > 1 else (n, n))
    means = np.empty((series, n))
    means[:] = mean.reshape(-1, n)
    return means, covariance("P0", cov.reshape(-1, n, n))


def seconds(value: Any) -> Any:
    """Durations in seconds, or dates in seconds from the first. Anything else is left as it is."""
    times = np.asarray(getattr(value, "values", value))  # pandas gives zoned dates this way in UTC.
    if times.dtype.kind not in "mM":
        return value
    return (times if times.dtype.kind == "m" else times - times.min()) / np.timedelta64(1, "s")


def per_step(name: str, value: Any, series: int | None, steps: int) -> Array:
    """A keyword's values as (1 or series, 1 or steps, ...). `series` is None outside a batch."""
    array = np.asarray(value)
    if array.shape[:2] == (series, steps):
        return array
    if array.ndim == 0:
        return array[None, None]
    if len(array) in (1, steps):
        return array[None]
    shapes = [(steps, "..."), (series, steps, "...")] if series else [(steps, "...")]
    name = "dt, or the time that it comes from," if name == "dt" else name
    raise InputError(f"{wrong_shape(name, array.shape, *shapes)}: one value for each step, or [value] for all")


def _refuse_assignment(*_: object) -> None:
    raise InputError("a filter's matrices and state cannot be assigned. Give them by name, as in update(z, R=R)")


class Unassignable:
    """Other libraries are steered by assigning to these names, which here would do nothing."""

    F = Q = H = R = G = B = Gamma = x = P = property(fset=_refuse_assignment)
