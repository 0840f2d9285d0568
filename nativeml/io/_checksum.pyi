import numpy as np
from numpy.typing import NDArray

def crc32(words: NDArray[np.uint64], start: int) -> int: ...
