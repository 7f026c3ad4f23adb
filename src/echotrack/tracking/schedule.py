"""When a causal run learns its parameters again."""

import math

import numpy as np

from echotrack.tracking.detections import Detections
from echotrack.tracking.scene import Scene

# The detections grow so many times from one learning to the next: as a rule, while the parameters are in doubt, and
# with the main ones given.
GROWTH, GROWTH_IN_DOUBT, GROWTH_IF_KNOWN = 1.3, 1.1, 2.0
LONGEST_WAIT = 10  # memories
CROWD, PATIENCE = 50, 40  # detections in a scan, and scans
CHECKS = 50  # for surprises, in a memory, at most
RECENT = 10  # periods
SURPRISE = 4.0  # unexplained detections, beyond twice the usual number


class Schedule:
    """Moments are the serials of detections, so that they do not depend on how the detections are portioned."""

    def __init__(self) -> None:
        self.next_check = self.next_learning = 0
        self._between_checks, self._learnt_at, self._recent, self._surprise = 0, 0, 0.0, SURPRISE

    @staticmethod
    def can_wait(memory: Detections, scene: Scene) -> bool:
        """With the main parameters given, first guesses serve a crowded scene for a while, and cost next to nothing."""
        each_scan = len(memory.time) / len(scene.scans.time)
        return bool(each_scan > CROWD and memory.serial[-1] + 1 < PATIENCE * each_scan)

    def plan(self, memory: Detections, scene: Scene, known: bool, guessing: bool, doubting: bool) -> None:
        """Set the next moments, after learning or guessing from this scene of the memory."""
        count, each_scan = int(memory.serial[-1]) + 1, len(memory.time) / len(scene.scans.time)
        if count > self.next_learning or guessing or doubting:
            growth = GROWTH_IF_KNOWN if known else GROWTH
            grown = int(count * GROWTH_IN_DOUBT) if doubting else math.ceil(count * growth)
            self.next_learning, self._surprise = min(grown, count + LONGEST_WAIT * len(memory.time)), SURPRISE
        if guessing and not scene.worth_surveying(scene.patchiness):
            self.next_learning = math.ceil(1.1 * PATIENCE * each_scan)
        self._learnt_at, self._recent = count, RECENT * scene.timing.period.max()
        self._between_checks = max(len(memory.time) // CHECKS, math.ceil(2 * each_scan))
        self.next_check = self.next_learning if guessing else min(self.next_learning, count + self._between_checks)

    def is_due(self, memory: Detections, done: int) -> bool:
        """Whether to learn now, given the first serial that the filter has not had. If not, set the next check."""
        count = int(memory.serial[-1]) + 1
        if count > self.next_learning:
            return True
        # What the parameters do not allow for, such as a much faster object, shows as a run of unexplained detections.
        judged = memory.found & (memory.serial < done)
        recent = (memory.serial >= self._learnt_at) & (memory.arrival > memory.arrival[-1] - self._recent)
        usual, lately = memory.unclaimed[judged & ~recent], memory.unclaimed[judged & recent]
        if len(usual) and lately.sum() > 2 * np.mean(usual) * len(lately) + self._surprise:
            self._surprise *= 2
            return True
        self.next_check = min(self.next_learning, count + self._between_checks)
        return False
