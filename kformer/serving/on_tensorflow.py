"""A version that is a SavedModel, which runs in a session as it does in TF Serving."""

import itertools
import time
from pathlib import Path
from typing import Any

import tensorflow as tf
import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)
from google.protobuf.json_format import MessageToDict
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from kformer.backend.startup import collecting_rarely
from kformer.serving.rest import Predict
from kformer.serving.versions import AT_ONCE, Version

_INITIALISER = "__saved_model_init_op"
_FOR_BEST = ("checked", "with_confidence", "serving_default")
"""The signatures that give the best translation. Each has the next one's outputs, and one more."""
_WARM_UP_SECONDS = 600


class SavedModelVersion(Version):
    """A SavedModel, with its own session."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        (saved,) = SavedModel.FromString((path / "saved_model.pb").read_bytes()).meta_graphs
        self.signatures = saved.signature_def
        for name, signature in self.signatures.items():
            if name != _INITIALISER:
                self.inputs[name] = list(signature.inputs)
                self.outputs[name] = sorted(signature.outputs)
        # An older export has fewer signatures.
        self.fullest_signature = next(name for name in _FOR_BEST if name in self.inputs)
        self._session = _open_session(saved, path)

        warm_up = Predict("serving_default", [{"text": b"a"}])  # a first call is slow
        self.run(warm_up, queue=0, deadline=time.monotonic() + _WARM_UP_SECONDS)

    def run(self, predict: Predict, queue: int, deadline: float) -> list[dict[str, Any]]:
        """Return each row's outputs, computed by the threads of this `queue`.

        Each queue has its own threads, so that a long call cannot hold up a short one.
        """
        # Each signature's first call takes seconds, so the fullest answers for those like it.
        is_for_best = predict.signature in _FOR_BEST
        signature = self.signatures[self.fullest_signature if is_for_best else predict.signature]
        feeds = {}
        for name, tensor in signature.inputs.items():
            feeds[tensor.name] = [row[name] for row in predict.rows]
        fetches = {name: tensor.name for name, tensor in sorted(signature.outputs.items())}

        milliseconds = max(1, int(1000 * (deadline - time.monotonic())))
        options = tf.compat.v1.RunOptions(timeout_in_ms=milliseconds, inter_op_thread_pool=queue)
        outputs = self._session.run(fetches, feeds, options)

        wanted = self.outputs[predict.signature]
        columns = [outputs[name].tolist() for name in wanted]
        return [dict(zip(wanted, row, strict=True)) for row in zip(*columns, strict=True)]

    def metadata(self) -> dict[str, Any]:
        """Return the signatures, in TF Serving's JSON."""
        signatures = {}
        for name, signature in self.signatures.items():
            signatures[name] = MessageToDict(
                signature,
                preserving_proto_field_name=True,
                always_print_fields_with_no_presence=True,
            )
        return {"signature_def": {"signature_def": signatures}}


def _open_session(saved: Any, path: Path) -> Any:
    """Return a session of the `saved` graph, with its weights restored and its tables filled."""
    _simplify(saved.graph_def)
    with tf.Graph().as_default(), collecting_rarely():
        tf.import_graph_def(saved.graph_def, name="")
        session = tf.compat.v1.Session(config=_session_config())
    weights = {saved.saver_def.filename_tensor_name: str(path / "variables/variables")}
    session.run(saved.saver_def.restore_op_name, weights)
    session.run(saved.signature_def[_INITIALISER].outputs[_INITIALISER].name)
    return session


def _session_config() -> Any:
    """Return a session's settings: threads for each queue, and little optimising.

    TensorFlow's graph optimiser would take three quarters of a load, and does not make a search
    faster. So it only inlines functions and merges equal operations, once.
    """
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, intra_op_parallelism_threads=1)
    for _ in AT_ONCE:
        config.session_inter_op_thread_pool.add()
    passes = config.graph_options.rewrite_options
    passes.optimizers.extend(["pruning", "function", "common_subgraph_elimination"])
    passes.meta_optimizer_iterations = passes.ONE
    return config


def _simplify(graph: Any) -> None:
    """Keep the graph optimiser from running again for each function.

    The shapes that only it would use are dropped too.
    """
    unoptimised = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    unoptimised.graph_options.rewrite_options.disable_meta_optimizer = True
    in_functions = [function.node_def for function in graph.library.function]
    for node in itertools.chain(graph.node, *in_functions):
        node.attr.pop("_output_shapes", None)
        if node.op.endswith("PartitionedCall"):
            node.attr["config_proto"].s = unoptimised.SerializeToString()
