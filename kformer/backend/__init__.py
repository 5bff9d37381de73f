"""What lies under the paper: Keras's conventions, devices, and compiling on each backend.

Each of tensorflow, jax and torch is imported only when it is the active one.
"""

from typing import Any

Tensor = Any
"""A tensor of whichever backend is active."""
