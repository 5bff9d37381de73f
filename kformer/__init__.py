"""The Transformer of "Attention Is All You Need" in Keras 3, from a parallel corpus to a served translator.

The public names load on first use, so importing kformer does not import Keras.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from kformer.backend.startup import prefer_onednn

# ruff: noqa: F401
if TYPE_CHECKING:  # for editors and type checkers, which cannot follow `_MODULES`
    from kformer import layers, plots
    from kformer.comparison.significance import Comparison
    from kformer.config import ModelConfig
    from kformer.corpus.reader import read_corpus
    from kformer.evaluation import Scores
    from kformer.exporting.versions import export
    from kformer.importing.pipeline import import_model
    from kformer.messages import KformerError
    from kformer.model import Transformer
    from kformer.model_folder import save
    from kformer.text.tokenizer import Tokenizer
    from kformer.training.dataset import batches
    from kformer.training.losses import SmoothedCrossEntropy
    from kformer.training.pipeline import train
    from kformer.training.schedule import WarmupSchedule
    from kformer.translator import Attention, Translation, Translator, load

__version__ = "0.1.0"

_MODULES = {
    "Attention": "translator",
    "Comparison": "comparison.significance",
    "KformerError": "messages",
    "ModelConfig": "config",
    "Scores": "evaluation",
    "SmoothedCrossEntropy": "training.losses",
    "Tokenizer": "text.tokenizer",
    "Transformer": "model",
    "Translation": "translator",
    "Translator": "translator",
    "WarmupSchedule": "training.schedule",
    "batches": "training.dataset",
    "export": "exporting.versions",
    "import_model": "importing.pipeline",
    "layers": "layers",
    "load": "translator",
    "plots": "plots",
    "read_corpus": "corpus.reader",
    "save": "model_folder",
    "train": "training.pipeline",
}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kformer' has no attribute {name!r}")
    prefer_onednn()
    module = importlib.import_module(f"kformer.{_MODULES[name]}")
    _register_with_keras()
    return module if name == _MODULES[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__


def _register_with_keras() -> None:
    """Once Keras is in use, import the classes that `keras.saving.load_model` may meet in a `.keras` file."""
    if "keras" in sys.modules:
        for module in ("training.step", "training.optimizer"):  # between them, these import every such class
            importlib.import_module(f"kformer.{module}")


_register_with_keras()
