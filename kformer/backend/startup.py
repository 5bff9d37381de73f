"""Starting a command: choosing a backend, and importing it without its start-up noise."""

import contextlib
import importlib.metadata
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator

from kformer.messages import KformerError

BACKENDS = ("tensorflow", "jax", "torch")


def start(backend: str | None = None) -> None:
    """Import Keras on `backend`, or on the one that `KERAS_BACKEND` or Keras's own settings name."""
    backend = backend or os.environ.get("KERAS_BACKEND")
    if backend:
        if backend not in BACKENDS:
            raise KformerError(f"There is no backend {backend!r}; choose one of {', '.join(BACKENDS)}.")
        if not importlib.util.find_spec(backend):
            raise KformerError(f"The backend {backend} is not installed; run `pip install {backend}`.")
        os.environ["KERAS_BACKEND"] = backend
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    with quiet():
        try:
            import keras
        except ModuleNotFoundError as error:
            raise KformerError(f"{error.name} is not installed; install it, or choose another --backend.") from None

        if keras.backend.backend() == "tensorflow":
            import tensorflow as tf

            tf.get_logger().setLevel("ERROR")
            tf.config.list_physical_devices()  # the search for CUDA complains where there is none


def load_text_operations() -> None:
    """Import tensorflow-text, whose operations a SavedModel needs. It is built for one release of TensorFlow."""
    import tensorflow as tf

    try:
        import tensorflow_text  # noqa: F401
    except (ImportError, AttributeError, OSError, tf.errors.OpError) as error:
        found = next((package.version for package in importlib.metadata.distributions(name="tensorflow-text")), None)
        problem = f"tensorflow-text {found} does not load with" if found else "tensorflow-text is not installed beside"
        release = ".".join(tf.__version__.split(".")[:2])
        raise KformerError(
            f"{problem} TensorFlow {tf.__version__}; run `pip install 'tensorflow-text=={release}.*'`."
        ) from error


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Hold back what C++ code writes to standard error, which no setting silences, unless the block fails."""
    sys.stderr.flush()
    real = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
        except KformerError:
            raise
        except Exception:
            held.seek(0)
            os.write(real, held.read())
            raise
        finally:
            sys.stderr.flush()
            os.dup2(real, 2)
            os.close(real)
