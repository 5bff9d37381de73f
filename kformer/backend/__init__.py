"""What lies under the paper: Keras's conventions, faster operations, and all that differs between backends.

Each of tensorflow, jax and torch is imported only when it is the active one.
"""

from typing import Any

Tensor = Any
