"""The two equations of a state-space model: how the state moves, and how it is measured."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from echotrack.aliases import Flags, Floats
from echotrack.errors import InputError
from echotrack.estimation import checks
from echotrack.estimation.calls import Call, Function, Keywords
from echotrack.estimation.covariances import factorized
from echotrack.estimation.formulas import DIFFERENTIATED, LINEAR, SAMPLED
from echotrack.estimation.stages import Stage

Matrix = ArrayLike | Function | Call
# Stands in for the matrix of an equation that has none, since a kernel takes one type.
UNUSED = np.empty((1, 1, 1, 1))


def _checked(name: str, value: Matrix) -> Floats | Call:
    return value if isinstance(value, Call) else Call(name, value) if callable(value) else checks.matrix(name, value)


def _push(G: Floats, u: Floats, series: int | None, steps: int) -> Floats:
    """G u. A single control needs no axis of its own."""
    controls = G.shape[-1]
    u = checks.broadcastable(
        "u", u[..., None] if controls == 1 and u.shape[-1:] != (1,) else u, series, steps, controls
    )
    return np.ascontiguousarray((G @ u[..., None])[..., 0])


class Equation:
    """y = matrix · x + G u + Γ · noise, or y = function(x) + Γ · noise."""

    MATRIX: ClassVar[str]
    NOISE: ClassVar[str]
    ANGLES: ClassVar[str]

    def __init__(
        self,
        matrices: Mapping[str, Matrix | None],
        function: Function | None,
        jacobian: Function | None,
        angles: Sequence[int],
        law: Any,
    ) -> None:
        letter = self.MATRIX.lower()
        self.matrices = {name: _checked(name, value) for name, value in matrices.items() if value is not None}
        if self.NOISE not in self.matrices:
            raise InputError(f"the model needs {self.NOISE}, the covariance of the noise")
        if function is not None and self.matrices.keys() & {self.MATRIX, "G"}:
            raise InputError(f"give either the function {letter} or matrices in its place, not both")
        if law is not None and not all(hasattr(law, name) for name in ("rvs", "logpdf", "mean", "std")):
            raise InputError(f"a law of noise must be a SciPy distribution such as stats.t(3), not {law!r}")
        self.function = None if function is None else Call(letter, function, skip=1)
        self.jacobian = None if jacobian is None else Call(f"{letter}_jacobian", jacobian, skip=1)
        self.kind = LINEAR if function is None else SAMPLED if jacobian is None else DIFFERENTIATED
        self.angles, self.law = tuple(np.atleast_1d(angles).tolist()), law
        calls = [call for call in (*self.matrices.values(), self.function, self.jacobian) if isinstance(call, Call)]
        self.takes = {name for call in calls for name in call.takes} | set(self.matrices)
        self.takes |= {"u"} if "G" in self.matrices else set()
        arrays = {name: value for name, value in self.matrices.items() if not isinstance(value, Call)}
        telling = (self.MATRIX, "Gamma" if "Gamma" in self.matrices else self.NOISE)
        self.size = next((arrays[name].shape[-2] for name in telling if name in arrays), None)
        self.changes = any(array.ndim > 2 for array in arrays.values())
        self.axes: int | None = None

    def bind(
        self, n: int, outputs: int, series: int | None, steps: int, given: Mapping[str, Any], live: int | None = None
    ) -> Stage:
        """Fill in the values for a whole series, or for step `live`.

        `given` are keywords, or matrices to use instead. `outputs` is 0 if only the noise can tell.
        """
        keywords = {
            name: checks.per_step(name, value, series, steps) if live is None else np.array(value)[None, None]
            for name, value in given.items()
            if name not in self.matrices
            and (name in self.takes or "**" in self.takes)
            and not (name == "u" and "G" in self.matrices)
        }
        found = {name: self._matrix(name, given, keywords, live) for name in self.matrices}

        def fitted(name: str, *shape: int) -> Floats:
            return checks.broadcastable(name, found[name], series, steps, *shape)

        outputs = outputs or found[self.NOISE].shape[-1]
        gain = fitted("Gamma", outputs, found["Gamma"].shape[-1]) if "Gamma" in found else None
        sources = outputs if gain is None else gain.shape[-1]
        noise = source = fitted(self.NOISE, sources, sources)
        if self.NOISE == "Q":
            noise = factorized(source if gain is None else gain @ source @ gain.mT)
        if self.MATRIX in found:
            matrix, offset = fitted(self.MATRIX, outputs, n), np.zeros((1, 1, outputs))
        else:
            matrix, offset = self._terms(n, outputs, keywords)
        G = fitted("G", outputs, found["G"].shape[-1]) if "G" in found else None
        if G is not None and "u" in given:
            offset = _push(G, checks.finite("u", given["u"]), series, steps)
        arrays = (matrix, offset, noise, self.angle_flags(outputs))
        return Stage(self.kind, arrays, source, gain, self.law, self.function, self.jacobian, keywords)

    def _matrix(self, name: str, given: Mapping[str, Any], keywords: Keywords, live: int | None) -> Floats:
        value = _checked(name, given[name]) if name in given else self.matrices[name]
        if isinstance(value, Call):
            value = value.tabulate(keywords)
        if live is None or value.ndim == 2:
            return value
        if value.shape[-3] != 1:
            if live >= value.shape[-3]:
                raise InputError(f"{name} has {value.shape[-3]} steps, and this is step {live + 1}: pass {name}=")
            value = np.ascontiguousarray(value[..., live : live + 1, :, :])
        # Only in a whole series may R be NaN, where z is.
        return checks.covariance(name, value) if name == "R" else value

    def angle_flags(self, outputs: int) -> Flags:
        """Whether each output is an angle."""
        angles = np.zeros(outputs, np.bool_)
        for index in self.angles:
            if not isinstance(index, int) or isinstance(index, bool) or not -outputs <= index < outputs:
                raise InputError(f"{self.ANGLES} must list components from 0 to {outputs - 1}, not {self.angles}")
            angles[index] = True
        return angles

    def _terms(self, n: int, outputs: int, keywords: Keywords) -> tuple[Floats, Floats]:
        """The matrix and offset of an equation that was given no matrix. A ready one puts its own here."""
        if self.function is None:
            raise InputError(f"the model needs the matrix {self.MATRIX} or the function {self.MATRIX.lower()}")
        return UNUSED, UNUSED[0]


class Motion(Equation):
    """x(k+1) = F x + G u + Γ v, or f(x) + Γ v, where v has covariance Q.

    The arguments are those of `LinearModel` and `NonlinearModel`, which say more.
    """

    MATRIX, NOISE, ANGLES = "F", "Q", "state_angles"

    def __init__(
        self,
        *,
        Q: Matrix,
        F: Matrix | None = None,
        f: Function | None = None,
        G: Matrix | None = None,
        Gamma: Matrix | None = None,
        jacobian: Function | None = None,
        angles: Sequence[int] = (),
        v: Any = None,
    ) -> None:
        super().__init__({"F": F, "Q": Q, "G": G, "Gamma": Gamma}, f, jacobian, angles, v)


class Sensor(Equation):
    """z = H x + w, or h(x) + w, where w has covariance R.

    The arguments are those of `LinearModel` and `NonlinearModel`, which say more.
    """

    MATRIX, NOISE, ANGLES = "H", "R", "angles"

    def __init__(
        self,
        *,
        R: Matrix,
        H: Matrix | None = None,
        h: Function | None = None,
        jacobian: Function | None = None,
        angles: Sequence[int] = (),
        w: Any = None,
    ) -> None:
        super().__init__({"H": H, "R": R}, h, jacobian, angles, w)

    def guess(self, stage: Stage, z: Floats, n: int) -> Floats:
        """States (series, n) near enough to the first measurements in `z` to linearize at."""
        return np.zeros((len(z), n))
