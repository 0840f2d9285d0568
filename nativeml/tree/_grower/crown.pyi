from typing import Any

import numpy as np
from numpy.typing import NDArray

from nativeml.tree._whole import Bud, Summary, Whole

class Crown:
    def __init__(self, whole: Whole) -> None: ...
    def plant(self) -> Bud: ...
    def set_frame(
        self,
        bud: Bud,
        weight: float,
        lowest: float = 0,
        highest: float = 0,
        mean: float = 0,
        typical: float = 0,
        spread: float = 0,
    ) -> Bud: ...
    def split(self, bud: Bud, sums: NDArray[np.float64]) -> list[Bud]: ...
    def finish(self, bud: Bud, summary: Summary) -> None: ...
    def to_arrays(self) -> dict[str, Any]: ...
