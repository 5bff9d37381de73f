"""A version that is a LiteRT export. A `Translator` answers as a SavedModel's signatures would."""

from pathlib import Path
from typing import Any

from kformer.config import IMPOSSIBLE
from kformer.protection.faults import MISSING_LETTER
from kformer.serving.rest import Predict
from kformer.serving.versions import Version
from kformer.translator import Translation, load

_BEST = ["score", "translation", "truncated"]
_OUTPUTS = {
    "serving_default": _BEST,
    "with_confidence": ["confidence", *_BEST],
    "checked": ["confidence", *_BEST, "unknown"],
    "n_best": _BEST,
    "score": ["score", "truncated"],
}
_TYPES = {
    "score": "DT_FLOAT",
    "confidence": "DT_FLOAT",
    "truncated": "DT_BOOL",
    "unknown": "DT_BOOL",
}  # all else is a string
_NOT_FOUND = Translation("", IMPOSSIBLE, truncated=False, ids=())


class LiteRTVersion(Version):
    """A LiteRT export. A call that has begun runs to its end, whatever its deadline."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._translator = load(path)
        self._beam = self.record["decoding"]["beam_size"]
        self.outputs = _OUTPUTS
        self.inputs = {name: ["text"] for name in _OUTPUTS}
        self.inputs["score"] = ["source", "target"]
        self._translator.search(["a"])  # a first call is slow

    def run(self, predict: Predict, queue: int, deadline: float) -> list[dict[str, Any]]:
        """Return each row's outputs."""

        def texts(name: str) -> list[str]:
            return [row[name].decode(errors="replace") for row in predict.rows]

        if predict.signature == "score":
            pairs = self._translator.scored_pairs(texts("source"), texts("target"))
            return [{"score": score, "truncated": truncated} for score, truncated in pairs]
        if predict.signature == "n_best":
            ranked = self._translator.n_best(texts("text"), self._beam)
            return [self._side_by_side(results) for results in ranked]
        wanted = self.outputs[predict.signature]
        return [_outputs(result, wanted) for result in self._translator.search(texts("text"))]

    def _side_by_side(self, results: list[Translation]) -> dict[str, list[Any]]:
        """Return each output of a row's translations as a list, with a place for the whole beam."""
        empty_places = [_NOT_FOUND] * (self._beam - len(results))
        rows = [_outputs(result, _BEST) for result in results + empty_places]
        return {name: [row[name] for row in rows] for name in _BEST}

    def metadata(self) -> dict[str, Any]:
        """Return the signatures, in TF Serving's JSON."""
        signatures = {}
        for name in self.inputs:
            shape = [-1, self._beam] if name == "n_best" else [-1]
            signatures[name] = {
                "inputs": {each: _tensor(each, [-1]) for each in self.inputs[name]},
                "outputs": {each: _tensor(each, shape) for each in self.outputs[name]},
                "method_name": "tensorflow/serving/predict",
            }
        return {"signature_def": {"signature_def": signatures}}


def _outputs(result: Translation, wanted: list[str]) -> dict[str, Any]:
    outputs = {
        "translation": result.translation.encode(),
        "score": result.score,
        "truncated": result.truncated,
        "confidence": result.confidence,
        "unknown": MISSING_LETTER in result.faults,
    }
    return {name: outputs[name] for name in wanted}


def _tensor(name: str, shape: list[int]) -> dict[str, Any]:
    """Describe an input or an output, as TF Serving does."""
    dimensions = [{"size": str(size), "name": ""} for size in shape]
    return {
        "name": name,
        "dtype": _TYPES.get(name, "DT_STRING"),
        "tensor_shape": {"dim": dimensions, "unknown_rank": False},
    }
