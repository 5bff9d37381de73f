"""One version of a SavedModel, run in TensorFlow sessions, as TF Serving runs it."""

import contextlib
import itertools
import json
from pathlib import Path
from typing import Any, TypeAlias

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kformer.backend.startup import collecting_rarely
from kformer.files import EXPORT_RECORD
from kformer.serving.rest import Predict

Session: TypeAlias = tf.compat.v1.Session
_INITIALISER = "__saved_model_init_op"


class Version:
    """Raises nearly anything if the folder is damaged."""

    def __init__(self, path: Path) -> None:
        self.path, self.number = path, int(path.name)
        (saved,) = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
        self._saver, self._signatures = saved.saver_def, saved.signature_def
        _simplify(saved.graph_def)
        with tf.Graph().as_default() as self._graph, collecting_rarely():
            tf.import_graph_def(saved.graph_def, name="")
        self.inputs = {name: list(one.inputs) for name, one in self._signatures.items() if name != _INITIALISER}
        self.record: dict[str, Any] = {}
        with contextlib.suppress(OSError, ValueError, TypeError):  # an older export has none
            self.record = dict(json.loads((path / EXPORT_RECORD).read_bytes()))
        self._sessions: dict[int, Session] = {}
        self.run(self.session(0), Predict("serving_default", {"text": [b"a"]}, True))  # a first call takes seconds

    def session(self, queue: int) -> Session:
        """Each queue of requests has its own session, with its own threads and its own copy of the weights."""
        if queue not in self._sessions:
            self._sessions[queue] = self._open()
        return self._sessions[queue]

    def cancel(self, queue: int) -> None:
        """Closing a session stops whatever runs in it, which is TensorFlow's only public way to do that."""
        self._sessions.pop(queue).close()

    def run(self, session: Session, predict: Predict, seconds: float = 0) -> dict[str, list[Any]]:
        signature = self._signatures[predict.signature]
        feeds = {signature.inputs[name].name: column for name, column in predict.columns.items()}
        fetches = {name: tensor.name for name, tensor in sorted(signature.outputs.items())}
        outputs = session.run(fetches, feeds, tf.compat.v1.RunOptions(timeout_in_ms=int(1000 * seconds)))
        return {name: values.tolist() for name, values in outputs.items()}

    def metadata(self) -> dict[str, Any]:
        """The signatures, in TF Serving's JSON."""
        options = {"preserving_proto_field_name": True, "always_print_fields_with_no_presence": True}
        signatures = {name: MessageToDict(one, **options) for name, one in self._signatures.items()}
        return {"signature_def": {"signature_def": signatures}}

    def _open(self) -> Session:
        session = Session(graph=self._graph, config=_session_config())
        weights = str(self.path / "variables/variables")
        session.run(self._saver.restore_op_name, {self._saver.filename_tensor_name: weights})
        session.run(self._signatures[_INITIALISER].outputs[_INITIALISER].name)
        return session


def _session_config() -> Any:
    """TensorFlow's graph optimiser would take three quarters of a load, and does not make a search faster.

    So it only inlines functions and merges equal operations, once.
    """
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, use_per_session_threads=True)
    config.intra_op_parallelism_threads = 1
    passes = config.graph_options.rewrite_options
    passes.optimizers.extend(["pruning", "function", "common_subgraph_elimination"])
    passes.meta_optimizer_iterations = passes.ONE
    return config


def _simplify(graph: Any) -> None:
    """Keep that optimiser from running again for each function, and drop the shapes that only it would use."""
    unoptimised = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    unoptimised.graph_options.rewrite_options.disable_meta_optimizer = True
    for node in itertools.chain(graph.node, *(function.node_def for function in graph.library.function)):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith("PartitionedCall"):
            node.attr["config_proto"].s = unoptimised.SerializeToString()
