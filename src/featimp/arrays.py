"""Names for the array types that recur in annotations."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]
Positions: TypeAlias = NDArray[np.int32]  # where there are too many for 64 bits each
Mask: TypeAlias = NDArray[np.uint8]
Matrix: TypeAlias = NDArray[np.float32] | NDArray[np.float64]
Seed: TypeAlias = int | np.random.RandomState | None
