"""Scores against truth, and Monte Carlo studies."""

from echotrack.evaluation.distances import Gospa, gospa, ospa
from echotrack.evaluation.scores import Scores, evaluate

__all__ = ["Gospa", "Scores", "evaluate", "gospa", "ospa"]
