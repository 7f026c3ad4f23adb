"""How far a causal run's first tracks can be believed, while its parameters are fitted to just a few looks."""

import math

import numpy as np
from scipy.special import expit

from echotrack.aliases import Floats
from echotrack.tracking.parameters import Parameters
from echotrack.tracking.scene import Scene

FEW_LOOKS, FEW_DETECTIONS = 12, 40
# Evidence: what a fit to clutter can gain by chance, and what leaves no doubt about the parameters.
BY_CHANCE, AMPLE = 9.0, 300.0


def evidence(scene: Scene, parameters: Parameters) -> float:
    """The log-likelihood that these parameters gain over clutter alone, or infinity after the first few looks."""
    if scene.looks.max() > FEW_LOOKS and len(scene.rows) > FEW_DETECTIONS:
        return math.inf
    density = (scene.density * scene.timing.share)[scene.detections.sensor] * scene.context(scene.detections).crowding
    return scene.run(parameters).log_likelihood - float(np.log(density).sum() - len(density))


def credence(existence: Floats, evidence: float) -> Floats:
    """The factor by which to lower each of these probabilities of existence.

    Some parameters link any detections, so there may be no objects at all. If there are, their share of the
    detections is still rough, so the odds of each track are lowered too. That hardly delays a clear one.
    """
    odds = np.clip(evidence / AMPLE, 1 / AMPLE, 1) ** 2
    return np.asarray(expit(evidence - BY_CHANCE) * odds / (odds + (1 - odds) * np.maximum(1 - existence, 0)))
