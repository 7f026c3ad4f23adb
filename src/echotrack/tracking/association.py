"""Which detection is whose: belief propagation over the gated pairs (Williams and Lau, 2014).

A track that is detected has one main echo and a Poisson number of extra ones. Its sum over all those choices has a
closed form, so a sweep is linear in the pairs.
"""

import math

import numpy as np

from echotrack.aliases import Floats, Integers
from echotrack.compiled import arithmetic, inlined
from echotrack.tracking.state import NONE, Pairs

SWEEPS = 10
SETTLED = 1e-3
# The auction's assignment is within this of the best log weight for each track.
LEAST_BID = 1e-3


@inlined
def _listen(pairs: Pairs, start: int, stop: int, unclaimed: Floats, total: Floats) -> tuple[float, float]:
    """Gather the detections' messages to one track, leaving them in `owned` and its choices' weights in `main`.

    Returns the sum of those weights, and the factor that puts the track's miss on their scale.
    """
    detected, quiet = 0.0, 1.0
    for p in range(start, stop):
        j = pairs.detection[p]
        rivals = max(total[j] - pairs.message[p], unclaimed[j])
        inverse = 1 / (rivals + pairs.extra[p])
        pairs.owned[p], pairs.main[p] = rivals, pairs.weight[p] * inverse
        detected += pairs.main[p]
        quiet *= rivals * inverse
    return detected, max(quiet, 1e-200)


@arithmetic
def propagate_beliefs(pairs: Pairs, first: Integers, miss: Floats, unclaimed: Floats, total: Floats) -> None:
    """Pass messages until they settle. `total` starts as `unclaimed`, and the messages as zero."""
    for _ in range(SWEEPS):
        settled = True
        for i in range(len(miss)):
            detected, quiet = _listen(pairs, first[i], first[i + 1], unclaimed, total)
            for p in range(first[i], first[i + 1]):
                rivals, others = pairs.owned[p], max(detected - pairs.main[p], 0.0)
                silence = miss[i] * quiet * (rivals + pairs.extra[p]) / rivals
                message = (pairs.weight[p] + pairs.extra[p] * others) / (silence + others)
                settled &= abs(message - pairs.message[p]) < SETTLED * (rivals + message)
                total[pairs.detection[p]], pairs.message[p] = rivals + message, message
        if settled:
            break


@arithmetic
def conclude(pairs: Pairs, first: Integers, miss: Floats, unclaimed: Floats, total: Floats) -> float:
    """Write each pair's probabilities, and in `miss` the factor from prior to posterior for an undetected track.

    Returns the tracks' and pairs' part of the log of the sum over all assignments, in Bethe's approximation.
    """
    log_sum = 0.0
    for i in range(len(miss)):
        detected, quiet = _listen(pairs, first[i], first[i + 1], unclaimed, total)
        both = miss[i] * quiet + detected
        part = both
        for p in range(first[i], first[i + 1]):
            rivals = pairs.owned[p]
            part *= (rivals + pairs.extra[p]) / (rivals + pairs.message[p])
            if not 1e-100 < part < 1e100:
                log_sum, part = log_sum + math.log(part), 1.0
            pairs.main[p] /= both
            as_extra = max(detected / both - pairs.main[p], 0.0) * pairs.extra[p] / (rivals + pairs.extra[p])
            pairs.owned[p] = pairs.main[p] + as_extra
        log_sum += math.log(part)
        miss[i] = quiet / both
    return log_sum


@arithmetic
def keep_best_assignment(pairs: Pairs, first: Integers, miss: Floats, unclaimed: Floats, start: int, stop: int) -> None:
    """Zero the weight of every pair outside the best one-to-one assignment, found by auction (Bertsekas).

    The scan's detections are those from `start` to `stop`.
    """
    price, holder, held = np.empty(stop - start), np.empty(stop - start, np.int64), np.empty(len(miss), np.int64)
    for j in range(stop - start):
        price[j], holder[j] = 0.0, NONE
    for newcomer in range(len(miss)):
        i = newcomer
        while i != NONE:
            held[i], best, second = NONE, 0.0, 0.0
            for p in range(first[i], first[i + 1]):
                j = pairs.detection[p]
                profit = math.log(1 + pairs.weight[p] / (miss[i] * unclaimed[j])) - price[j - start]
                if profit > best:
                    held[i], best, second = p, profit, best
                else:
                    second = max(second, profit)
            if held[i] == NONE:
                break
            j = pairs.detection[held[i]] - start
            price[j] += best - second + LEAST_BID
            holder[j], i = i, holder[j]
    for i in range(len(miss)):
        for p in range(first[i], first[i + 1]):
            if p != held[i]:
                pairs.weight[p] = 0.0
