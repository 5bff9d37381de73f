"""A folder of versions, of which the newest that loads is run in a TensorFlow session, as TF Serving runs it."""

import contextlib
import itertools
import json
import time
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kformer.backend.startup import collecting_rarely
from kformer.serving.rest import Predict, version_number
from kformer.support.files import EXPORT_RECORD
from kformer.support.languages import Languages
from kformer.support.messages import KformerError, say, warn

AT_ONCE = (4, 1, 1)  # the calls that each of the server's queues runs at a time
_INITIALISER = "__saved_model_init_op"
_FOR_BEST = (
    "checked",
    "with_confidence",
    "serving_default",
)  # each gives the next one's outputs, and one more
_POLL_SECONDS = 0.5


class Version:
    """Raises nearly anything if the folder is damaged."""

    def __init__(self, path: Path) -> None:
        (saved,) = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
        self.name = path.parent.name  # the model's
        self.number = int(path.name)
        self.signatures = saved.signature_def
        self.inputs = {
            name: list(one.inputs) for name, one in self.signatures.items() if name != _INITIALISER
        }
        self.fullest_signature = next(
            name for name in _FOR_BEST if name in self.inputs
        )  # an older export has fewer
        self.record: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):  # an older export has none
            self.record = dict(json.loads((path / EXPORT_RECORD).read_bytes()))
        self.languages = Languages(*(self.record.get("languages") or ()))
        _simplify(saved.graph_def)
        with tf.Graph().as_default(), collecting_rarely():
            tf.import_graph_def(saved.graph_def, name="")
            self._session = tf.compat.v1.Session(config=_session_config())
        weights = {saved.saver_def.filename_tensor_name: str(path / "variables/variables")}
        self._session.run(saved.saver_def.restore_op_name, weights)
        self._session.run(self.signatures[_INITIALISER].outputs[_INITIALISER].name)
        self.run(
            Predict("serving_default", [{"text": b"a"}]), 0, time.monotonic() + 600
        )  # a first call is slow

    def run(self, predict: Predict, queue: int, deadline: float) -> list[dict[str, Any]]:
        """Each queue has its own threads, so that a long call cannot hold up a short one."""
        # Each signature's first call takes seconds, so one answers for all that give the best translation.
        signature = self.signatures[
            self.fullest_signature if predict.signature in _FOR_BEST else predict.signature
        ]
        milliseconds = max(1, int(1000 * (deadline - time.monotonic())))
        feeds = {
            tensor.name: [row[name] for row in predict.rows]
            for name, tensor in signature.inputs.items()
        }
        fetches = {name: tensor.name for name, tensor in sorted(signature.outputs.items())}
        options = tf.compat.v1.RunOptions(timeout_in_ms=milliseconds, inter_op_thread_pool=queue)
        outputs = self._session.run(fetches, feeds, options)
        wanted = sorted(self.signatures[predict.signature].outputs)
        rows = zip(*(outputs[name].tolist() for name in wanted), strict=True)
        return [dict(zip(wanted, row, strict=True)) for row in rows]

    def metadata(self) -> dict[str, Any]:
        """The signatures, in TF Serving's JSON."""
        options = {
            "preserving_proto_field_name": True,
            "always_print_fields_with_no_presence": True,
        }
        signatures = {name: MessageToDict(one, **options) for name, one in self.signatures.items()}
        return {"signature_def": {"signature_def": signatures}}


def _session_config() -> Any:
    """TensorFlow's graph optimiser would take three quarters of a load, and does not make a search faster.

    So it only inlines functions and merges equal operations, once.
    """
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, intra_op_parallelism_threads=1)
    for _ in AT_ONCE:
        config.session_inter_op_thread_pool.add()
    passes = config.graph_options.rewrite_options
    passes.optimizers.extend(["pruning", "function", "common_subgraph_elimination"])
    passes.meta_optimizer_iterations = passes.ONE
    return config


def _simplify(graph: Any) -> None:
    """Keep that optimiser from running again for each function, and drop the shapes that only it would use."""
    unoptimised = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    unoptimised.graph_options.rewrite_options.disable_meta_optimizer = True
    for node in itertools.chain(
        graph.node, *(function.node_def for function in graph.library.function)
    ):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith("PartitionedCall"):
            node.attr["config_proto"].s = unoptimised.SerializeToString()


class Watcher:
    def __init__(self, directory: Path) -> None:
        self._directory, self._problems = directory, list[str]()
        self._served: tuple[Path, set] | None = None
        self._damaged: dict[
            Path, set
        ] = {}  # with their files at the time; they are tried again if those change
        if not (first := self._load_newest()):
            raise KformerError(
                f"{(self._problems or [f'{directory} has no version'])[0]}; export the model again."
            )
        self.version: Version = first

    def watch(self) -> None:
        """Runs for ever. A request keeps the version that it began with."""
        while True:
            while self._problems:
                warn(f"{self._problems.pop(0)}; serving version {self.version.number}")
            time.sleep(_POLL_SECONDS)
            if new := self._load_newest():
                self.version = new
                say(f"now serving version {new.number} of {self._directory.name}")

    def _load_newest(self) -> Version | None:
        """`None` if there is nothing better than the version being served."""
        numbered = [
            path for path in self._directory.glob("*") if version_number(path.name) is not None
        ]
        for path in sorted(numbered, key=lambda path: int(path.name), reverse=True):
            files = _files(path)
            if (path, files) != self._served and self._damaged.get(path) != files:
                try:
                    version, self._served = Version(path), (path, files)
                    self._damaged.pop(path, None)
                    return version
                except Exception as error:  # a damaged export can raise nearly anything
                    cause = f"{type(error).__name__}: {' '.join(str(error).split()):.200}"
                    problem = (
                        f"{path} cannot be loaded, and may be damaged or half-written ({cause})"
                    )
                    self._problems += [problem] * (path not in self._damaged)
                    self._damaged[path] = files
            if self._served and path == self._served[0]:
                break
        return None


def _files(version: Path) -> set:
    with contextlib.suppress(OSError):  # it may be changing
        return {
            (path, path.stat().st_size, path.stat().st_mtime_ns)
            for path in version.rglob("*")
            if path.is_file()
        }
    return set()
