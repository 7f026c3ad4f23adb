"""A search for the parameters under which the filter finds some detections likeliest."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from echotrack.aliases import Array
from echotrack.tracking.filter import CrowdedError, Run
from echotrack.tracking.grid import least_noise
from echotrack.tracking.parameters import FOR_EACH_MODE, MOST_PD, Parameters
from echotrack.tracking.scans import look_of_each, nearest_distances, scan_of_each
from echotrack.tracking.scene import Scene

USEFUL = 4.0  # the log-likelihood that a part of the model must gain to stay
SHARED_ECHOES = 0.05  # With more extra echoes than this, one object may have been taken for several.
WORTHWHILE = 0.5  # a gain in log-likelihood
PRIOR_SPREAD = 1.5  # of a parameter's logarithm about its start
FARTHEST = math.log(1e4)  # from the start

EXACT, BLURRED = 1e-3, 0.4  # of a step: a sigma under the first is no sensor's, and is replaced by the second

# In the order of the search. Probabilities are searched as log odds, and the others as logarithms.
SEARCHED = (
    "sigma", "birth_speed", "process_noise", "sigma_range_rate", "sigma_z", "pd", "flicker_ratio", "birth_density",
    "clutter_density", "tail", "extra_echoes", "extent", "agile_sigma_ratio", "sigma_azimuth_deg",
    "sigma_elevation_deg", "agile_share", "strength_memory", "death", "brief_ratio", "hiding", "reappearing",
    "mode_switching",
)  # fmt: skip
OPTIONAL = ("flicker_ratio", "brief_ratio", "strength_memory", "tail", "extra_echoes")
# Parameters that do nothing while another is zero.
DEPENDS = {
    "agile_sigma_ratio": "agile_share",
    "mode_switching": "agile_share",
    "extent": "extra_echoes",
    "reappearing": "hiding",
}
PROBABILITIES = {"pd", "hiding", "reappearing", "agile_share", "mode_switching", "death", "strength_memory"}
# Past these, the kinds of track would trade places, and objects would be taken for clutter or clutter for objects.
BOUNDS = {
    "pd": (0.2, MOST_PD),
    "hiding": (4e-3, 0.05),
    "reappearing": (0.01, 0.3),
    "death": (1e-4, 0.06),
    "brief_ratio": (1e-3, 1.0),
    "flicker_ratio": (1e-3, 1.0),
    "agile_share": (0.01, 0.99),
    "mode_switching": (1e-3, 0.3),
    "strength_memory": (0.01, 0.95),
    "tail": (1e-3, 0.3),
    "extra_echoes": (1e-3, 50.0),
}


class Search:
    """One parameter at a time, with a few leaps between the likelihood's hills."""

    def __init__(self, scene: Scene, given: Parameters, start: Parameters) -> None:
        self.scene, self.given = scene, given
        self.least = {name: least for name, least in least_noise(scene).items() if name not in given}
        self.start = start = self._allowed(start)
        self.free = [(name, i) for name in SEARCHED if name not in given for i in range(len(start[name]))]
        self.steps, self.gains = dict.fromkeys(self.free, 0.7), dict.fromkeys(self.free, math.inf)
        self.centres = {(name, i): _stretch(name, start[name][i] or 0.3) for name, i in self.free}
        self.parameters, self.score = start, -math.inf
        self.run: Run | None = None

    def _allowed(self, parameters: Parameters) -> Parameters:
        """With what was given, and no less noise in either mode than the sensor's cells make."""
        p = parameters | {name: np.maximum(parameters[name], least) for name, least in self.least.items()}
        least_ratio = np.max(self.least.get("sigma", 0) / p["sigma"])
        return p | {"agile_sigma_ratio": np.maximum(p["agile_sigma_ratio"], least_ratio)} | self.given

    def attempt(self, parameters: Parameters, credit: float = -1e-6) -> float:
        """The score of these parameters, which are kept if, with the credit, it beats the present one."""
        parameters = self._allowed(parameters)
        try:
            run = self.scene.run(parameters, trial=True)
        except CrowdedError:
            return -math.inf
        shifts = (_stretch(n, parameters[n][i]) - self.centres[n, i] for n, i in self.free if parameters[n][i])
        score = run.log_likelihood - sum(shift**2 for shift in shifts) / (2 * PRIOR_SPREAD**2)
        if score + credit > self.score:
            self.parameters, self.score, self.run = parameters, score, run
        return score

    def choose(self, candidates: Iterator[Parameters] | list[Parameters], credit: float = -1e-6) -> None:
        for candidate in candidates:
            self.attempt(candidate, credit)

    def detour(self, candidates: Iterator[Parameters]) -> None:
        """Climb from the best of these, however low it is, and move there if that ends clearly higher."""
        other = Search(self.scene, self.given, self.start)
        other.choose(candidates)
        if other.run is not None:
            other.sweep(thorough=True)
            other.sweep(thorough=False)
            self.attempt(other.parameters, -USEFUL)

    def openings(self) -> Iterator[Parameters]:
        """Scenes differ in how much of a step is noise, and how often an object is seen."""
        yield self.start
        yield _scaled(self.start, sigma=1 / 5, sigma_z=1 / 5, process_noise=1 / 25)
        yield _scaled(self.start, sigma=3, sigma_z=3, process_noise=9, birth_speed=3)
        yield _scaled(self.start, sigma=1 / 3, sigma_z=1 / 3, process_noise=1 / 9, birth_speed=1 / 3)
        speeds = self.parameters["birth_speed"]
        yield _scaled(self.parameters, birth_speed=np.array([1 / 3, 1 / 4])[: len(speeds)])
        yield _scaled(self.parameters, pd=0.55)

    def leaps(self) -> Iterator[Parameters]:
        """Moves that no single parameter's slope leads to, as for objects too fast to have made tracks yet."""
        if self.parameters["agile_share"].any():
            speed = self.scene.scale.far / self.scene.timing.period.min()
            for factor in np.array([[1, speed / self.parameters["birth_speed"][-1]], [1, 4]]):
                yield _scaled(self.parameters, birth_speed=factor, process_noise=factor**2)
            yield from self._for_the_unexplained()
        if self.parameters["tail"] > self.start["tail"]:
            yield _scaled(self.parameters, tail=0.2, sigma=1.3, sigma_azimuth_deg=1.3, process_noise=1.7)
        p = self.parameters
        if "extra_echoes" not in self.given and not p["extra_echoes"].any():
            yield p | {"extra_echoes": p["extra_echoes"] + 0.05, "extent": 3 * p["sigma"].max(keepdims=True)}

    def _for_the_unexplained(self) -> Iterator[Parameters]:
        """Let new objects be as fast as the detections that no track took."""
        scene, left = self.scene, self.scene.detections.unclaimed > 0.5
        steps = nearest_distances(scene.scans.position[left, :2], look_of_each(scene.scans)[left], 1)
        for step in np.quantile(steps, [0.1, 0.5]) if len(steps) else ():
            p = self.parameters
            if (speed := step / scene.timing.period.min()) > p["birth_speed"].min():
                yield p | {
                    "birth_speed": np.array([p["birth_speed"][0], speed]),
                    "birth_density": np.maximum(p["birth_density"], p["clutter_density"] / 10),
                    "agile_share": np.clip(p["agile_share"], 0.3, 0.7),
                }

    def clouds(self) -> Iterator[Parameters]:
        """If detections lie as near to others of their own scan as to the next scan's, objects may give many each."""
        scans, p = self.scene.scans, self.parameters
        distances = nearest_distances(scans.position[:, :2], scan_of_each(scans), 0)
        spacing = np.quantile(distances, 0.25) if len(distances) else math.inf
        if "extra_echoes" not in self.given and 0 < spacing < 2 * self.scene.scale.near:
            for count, width in product((0.7, 1.5, 3, 6, 10, 16), (0.8, 1.15)):
                size, each = width * spacing * math.sqrt(1 + count), np.ones(self.scene.sensors)
                sigmas = {"sigma": size * each, "sigma_z": size * each, "extent": np.full(1, size / 5)}
                yield (
                    _scaled(p, clutter_density=1 / (1 + count))
                    | sigmas
                    | {"extra_echoes": count * each, "pd": self.start["pd"]}
                )

    def gather(self) -> bool:
        """Take several tracks that share an object's echoes for one, and say whether that fits much better."""
        p, before = self.parameters, self.score
        if "extra_echoes" in self.given or p["extra_echoes"].max() < SHARED_ECHOES:
            return False
        for tracks, width in product((2, 3, 4.5), (1.4, 2.1)):
            one = _scaled(
                p, sigma=width, sigma_z=width, birth_density=1 / tracks, agile_sigma_ratio=1 / math.sqrt(width)
            )
            echoes = np.maximum(tracks * p["pd"] * (1 + p["extra_echoes"]) - 1, p["extra_echoes"])
            self.choose([one | {"extra_echoes": echoes, "pd": self.start["pd"]}], -USEFUL)
        return self.score > before

    def blur(self) -> bool:
        """If the data has no noise, start again with some, and say so. Any turn would end an exact track."""
        step = self.scene.scale.near
        exact = self.parameters["sigma"] < EXACT * step
        cluttered = self.scene.detections.unclaimed.mean() > 0.5  # The step is then the clutter's, and no object's.
        if "sigma" in self.given or cluttered or not exact.any():
            return False
        self.least["sigma"] = np.where(exact, BLURRED * step, self.least["sigma"])
        self.score = -math.inf
        self.choose(self.openings())
        return True

    def drop(self, name: str) -> None:
        """Do without this part of the model, unless the data has a use for it."""
        if name not in self.given and (p := self.parameters)[name].any():
            wider = 1 + p["tail"] if name == "tail" else 1
            self.attempt(_scaled(p, sigma=wider, **{name: 0}), USEFUL)

    def simplify(self) -> None:
        """Drop the optional parts of the model, and the second mode, where the data has no use for them."""
        for name in OPTIONAL:
            self.drop(name)
        p = self.parameters
        if p["agile_share"].any() and not {"agile_share", "process_noise", "birth_speed"} & set(self.given):
            shares = np.array([1 - p["agile_share"][0], p["agile_share"][0]])
            ratio = np.sqrt(shares @ [1, p["agile_sigma_ratio"][0] ** 2])
            one_mode = _scaled(p, sigma=ratio, sigma_z=ratio, agile_share=0) | {
                "agile_sigma_ratio": np.ones(1),
                "process_noise": np.full(2, np.exp(shares @ np.log(p["process_noise"]))),
                "birth_speed": np.full(2, np.exp(shares @ np.log(p["birth_speed"]))),
            }
            self.attempt(one_mode, 2 * USEFUL)

    def survey(self) -> None:
        """Map the clutter that the best run left, and match the densities to its amount."""
        if self.run is None:
            return
        scene, parameters = self.scene, self.parameters
        scene.accept(self.run)
        scene.survey(self.given.get("clutter_patchiness"))
        if "clutter_density" not in self.given:
            unclaimed = np.bincount(scene.detections.sensor, scene.detections.unclaimed, scene.sensors)
            parameters = _scaled(parameters, clutter_density=(unclaimed + 1) / (self.run.expected + 1))
        self.score = -math.inf
        self.attempt(parameters)

    def sweep(self, thorough: bool) -> None:
        for name, i in self.free:
            switch = "agile_share" if name in FOR_EACH_MODE and i else DEPENDS.get(name, name)
            if (
                self.parameters[name][i]
                and self.parameters[switch].any()
                and (thorough or self.gains[name, i] > WORTHWHILE)
            ):
                before = self.score
                self._climb(name, i)
                self.gains[name, i] = self.score - before

    def _climb(self, name: str, i: int) -> None:
        """Step uphill with growing strides, then try the top of the parabola through the last three points."""
        low, high = self.centres[name, i] - FARTHEST, self.centres[name, i] + FARTHEST
        low, high = (_stretch(name, bound) for bound in BOUNDS[name]) if name in BOUNDS else (low, high)
        if name in self.least and self.least[name][i]:
            low = math.log(self.least[name][i])
        origin, step = _stretch(name, self.parameters[name][i]), self.steps[name, i]
        scores = {origin: self.score}

        def visit(x: float) -> bool:
            x, before = min(max(x, low), high), self.score
            if all(abs(x - seen) > 1e-3 for seen in scores):
                values = self.parameters[name].copy()
                values[i] = 1 / (1 + math.exp(-x)) if name in PROBABILITIES else math.exp(x)
                scores[x] = self.attempt(self.parameters | {name: values})
            return self.score > before + WORTHWHILE / 2

        if visit(origin + step) or visit(origin + (step := -step)):
            while visit(origin + (step := 2.5 * step)):
                pass
        best = max(scores, key=scores.__getitem__)
        below, above = [x for x in scores if x < best], [x for x in scores if x > best]
        if below and above:
            a, b = max(below) - best, min(above) - best
            slope_a, slope_b = (scores[max(below)] - scores[best]) / a, (scores[min(above)] - scores[best]) / b
            curvature = (slope_b - slope_a) / (b - a)
            if -math.inf < curvature < 0:
                top = (a - slope_a / curvature) / 2
                if -curvature * top**2 > WORTHWHILE / 2:
                    visit(best + top)
        moved = _stretch(name, self.parameters[name][i]) - origin
        self.steps[name, i] = math.copysign(min(max(abs(moved) / 2, abs(self.steps[name, i]) / 2), 1.0), moved or step)


def _stretch(name: str, value: float) -> float:
    return math.log(value / (1 - value) if name in PROBABILITIES else value)


def _scaled(parameters: Parameters, **factors: Array | float) -> Parameters:
    return parameters | {name: parameters[name] * factor for name, factor in factors.items()}
