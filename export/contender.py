"""One engine of `benchmark.py`, text to text. It makes a timed pass for each line that it is sent."""

import itertools
import json
import os
import re
import sys
import time
from collections.abc import Callable
from pathlib import Path

Engine = Callable[[list[str]], list[str]]
JOB = json.loads(Path(sys.argv[1]).read_text())
LENGTH_PENALTY = JOB["decoding"]["length_penalty"]


def savedmodel(path: str, threads: int) -> Engine:
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as `kformer serve` and the Dockerfile do
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)

    tf.config.threading.set_intra_op_parallelism_threads(threads)  # 0 is the default, all cores
    saved = tf.saved_model.load(path)
    return lambda texts: [
        text.decode()
        for text in saved.signatures["serving_default"](text=tf.constant(texts))[
            "translation"
        ].numpy()
    ]


def python(path: str) -> Engine:
    import kformer

    translator = kformer.load(path)
    return lambda texts: [result.translation for result in translator.search(texts)]


def ctranslate(path: str, beam: int, fixed_lengths: bool, batch: int, threads_alone: int) -> Engine:
    """As its performance guide advises: batches in parallel, one on each core, and threads for a lone sentence."""
    import ctranslate2
    import sentencepiece

    is_imported = Path(path, "source.spm").exists()  # T5 has one vocabulary for both languages
    pieces = sentencepiece.SentencePieceProcessor(
        f"{path}/{'source.spm' if is_imported else 'tokenizer.model'}"
    )
    prefix = Path(path, "prefix.txt").read_text().split() if is_imported else []
    many = ctranslate2.Translator(path, inter_threads=os.cpu_count(), intra_threads=1)
    alone = ctranslate2.Translator(path, inter_threads=1, intra_threads=threads_alone)

    def translate(texts: list[str]) -> list[str]:
        engine, pending = many if len(texts) > 1 else alone, []
        sources = [prefix + source for source in pieces.encode(texts, out_type=str, num_threads=1)]
        # Its length limits are for a whole call, so with fixed lengths each length is a call. They run together.
        for length, group in itertools.groupby(
            sources, lambda source: fixed_lengths and len(source)
        ):
            lengths = (
                {"min_decoding_length": length, "max_decoding_length": length} if length else {}
            )
            options = {
                "beam_size": beam,
                "length_penalty": LENGTH_PENALTY,
                "max_batch_size": batch,
                "asynchronous": True,
            }
            pending += engine.translate_batch(list(group), **options, **lengths)
        return [pieces.decode(one.result().hypotheses[0]) for one in pending]

    return translate


def transformers(checkpoint: str, batch: int) -> Engine:
    """On torch with all cores, in batches of similar length."""
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = T5ForConditionalGeneration.from_pretrained(checkpoint)

    def translate(texts: list[str]) -> list[str]:
        sources = [f"translate English to German: {text}" for text in texts]
        order = sorted(sources, key=lambda source: len(tokenizer.encode(source)))
        done: dict[str, str] = {}
        for group in (order[first : first + batch] for first in range(0, len(order), batch)):
            inputs = tokenizer(group, padding=True, return_tensors="pt")
            limit = inputs["input_ids"].shape[1] + JOB["decoding"]["extra_length"]
            options = {
                "length_penalty": LENGTH_PENALTY,
                "early_stopping": True,
                "max_new_tokens": limit,
            }
            ids = model.generate(**inputs, num_beams=4, **options)
            done |= zip(group, tokenizer.batch_decode(ids, skip_special_tokens=True), strict=True)
        return [done[source] for source in sources]

    return translate


def timed(engine: Engine, texts: list[str]) -> tuple[float, list[str]]:
    began = time.perf_counter()
    translations = engine(texts)
    return time.perf_counter() - began, translations


def main() -> None:
    kinds: list[Callable[..., Engine]] = [savedmodel, python, ctranslate, transformers]
    engine = {kind.__name__: kind for kind in kinds}[sys.argv[2]](**json.loads(sys.argv[3]))
    engine(JOB["together"][:8]), engine(JOB["alone"][:1])  # to warm up
    print("{}", flush=True)
    for _ in sys.stdin:
        seconds, translations = timed(engine, JOB["together"])
        latencies = [timed(engine, [text])[0] for text in JOB["alone"]]
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        report = {"seconds": seconds, "latencies": latencies, "peak_memory_mb": int(peak_kb) / 1024}
        print(json.dumps(report | {"translations": translations}), flush=True)


if __name__ == "__main__":
    main()
