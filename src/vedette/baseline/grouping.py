"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996), for the few points that departures make.

scikit-learn's takes longer to import than a scan takes.
"""

import numpy as np
from numpy.typing import NDArray

NOISE = -1


def dbscan(points: NDArray[np.float64], radius: float, least: int) -> NDArray[np.int64]:
    """Each point's cluster, or `NOISE`. A core point has `least` within `radius`, with itself."""
    distinct, inverse, weights = np.unique(points, axis=0, return_inverse=True, return_counts=True)

    def near(index: int) -> NDArray[np.intp]:
        return np.flatnonzero(np.linalg.norm(distinct - distinct[index], axis=1) <= radius)

    is_core = [weights[near(index)].sum() >= least for index in range(len(distinct))]
    labels = np.full(len(distinct), NOISE)
    for seed in np.flatnonzero(is_core).tolist():
        waiting = [seed] if labels[seed] == NOISE else []
        labels[waiting] = seed
        while waiting:
            reached = near(waiting.pop())
            reached = reached[labels[reached] == NOISE]
            labels[reached] = seed
            waiting += [index for index in reached if is_core[index]]
    return labels[inverse]
