"""The Transformer of "Attention Is All You Need" in Keras 3, from a corpus to a served translator.

`__init__.pyi` lists the public names. They load on first use, so importing kformer does not import
Keras.
"""

from typing import Any

import lazy_loader

from kformer.backend.startup import prefer_onednn, register_with_keras

__version__ = "0.1.0"
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    """Import a public name when it is first used."""
    if name in __all__:
        prefer_onednn()
    value = _load(name)
    register_with_keras()
    return value


register_with_keras()
