"""One engine of `benchmark.py`, from text to text.

Its arguments are the job's file, the engine's name, and the engine's options as JSON. It makes a
timed pass for each line that it is sent.
"""

import functools
import itertools
import json
import os
import re
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

Engine = Callable[[list[str]], list[str]]
JOB = json.loads(Path(sys.argv[1]).read_text())
LENGTH_PENALTY = JOB["decoding"]["length_penalty"]


def savedmodel(path: str, threads: int) -> Engine:
    """Return an engine that runs an exported SavedModel, with `threads` for each operation."""
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # as `kformer serve` and the Dockerfile do
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  (registers the tokenizer's operations)

    tf.config.threading.set_intra_op_parallelism_threads(threads)  # 0 is the default, all cores
    saved = tf.saved_model.load(path)

    def translate(texts: list[str]) -> list[str]:
        answer = saved.signatures["serving_default"](text=tf.constant(texts))
        return [text.decode() for text in answer["translation"].numpy()]

    return translate


def python(path: str) -> Engine:
    """Return an engine that runs a model folder or a LiteRT export in `kformer.Translator`."""
    import kformer

    translator = kformer.load(path)
    return lambda texts: [result.translation for result in translator.search(texts)]


def ctranslate(path: str, beam: int, fixed_lengths: bool, batch: int) -> Engine:
    """Return an engine that runs a CTranslate2 export, as its performance guide advises.

    Batches run in parallel, one on each core. A lone sentence gets one thread or all of them,
    whichever is faster on this machine.
    """
    import ctranslate2
    import sentencepiece

    is_imported = Path(path, "source.spm").exists()  # T5 has one vocabulary for both languages
    tokenizer_file = "source.spm" if is_imported else "tokenizer.model"
    pieces = sentencepiece.SentencePieceProcessor(f"{path}/{tokenizer_file}")
    prefix = Path(path, "prefix.txt").read_text().split() if is_imported else []
    many = ctranslate2.Translator(path, inter_threads=os.cpu_count(), intra_threads=1)

    def translate_with(engine: ctranslate2.Translator, texts: list[str]) -> list[str]:
        sources = [prefix + source for source in pieces.encode(texts, out_type=str, num_threads=1)]
        # Its length limits are for a whole call, so with fixed lengths each length is a call.
        # The calls run together.
        if fixed_lengths:
            calls = [(length, list(group)) for length, group in itertools.groupby(sources, len)]
        else:
            calls = [(0, sources)]
        pending = []
        for length, group in calls:
            limits = {}
            if length:
                limits = {"min_decoding_length": length, "max_decoding_length": length}
            pending += engine.translate_batch(
                group,
                beam_size=beam,
                length_penalty=LENGTH_PENALTY,
                max_batch_size=batch,
                asynchronous=True,
                **limits,
            )
        return [pieces.decode(future.result().hypotheses[0]) for future in pending]

    def seconds_alone(engine: ctranslate2.Translator) -> float:
        translate = functools.partial(translate_with, engine)
        return statistics.median(timed(translate, [text])[0] for text in JOB["alone"])

    alone = min(many, ctranslate2.Translator(path, intra_threads=os.cpu_count()), key=seconds_alone)
    return lambda texts: translate_with(many if len(texts) > 1 else alone, texts)


def transformers(checkpoint: str, batch: int) -> Engine:
    """Return an engine that runs T5 on torch with all cores, in batches of similar length."""
    from transformers import AutoTokenizer, T5ForConditionalGeneration

    tokenizer = AutoTokenizer.from_pretrained(checkpoint)
    model = T5ForConditionalGeneration.from_pretrained(checkpoint)

    def translate(texts: list[str]) -> list[str]:
        sources = [f"translate English to German: {text}" for text in texts]
        by_length = sorted(sources, key=lambda source: len(tokenizer.encode(source)))
        translations: dict[str, str] = {}
        for start in range(0, len(by_length), batch):
            group = by_length[start : start + batch]
            inputs = tokenizer(group, padding=True, return_tensors="pt")
            limit = inputs["input_ids"].shape[1] + JOB["decoding"]["extra_length"]
            ids = model.generate(
                **inputs,
                num_beams=4,
                length_penalty=LENGTH_PENALTY,
                early_stopping=True,
                max_new_tokens=limit,
            )
            decoded = tokenizer.batch_decode(ids, skip_special_tokens=True)
            translations.update(zip(group, decoded, strict=True))
        return [translations[source] for source in sources]

    return translate


def timed(engine: Engine, texts: list[str]) -> tuple[float, list[str]]:
    """Return the seconds that an engine takes for the texts, and its translations."""
    began = time.perf_counter()
    translations = engine(texts)
    return time.perf_counter() - began, translations


def main() -> None:
    """Start the engine, warm it up, and report a pass as JSON for each line of standard input."""
    kinds: dict[str, Callable[..., Engine]] = {
        "savedmodel": savedmodel,
        "python": python,
        "ctranslate": ctranslate,
        "transformers": transformers,
    }
    make_engine = kinds[sys.argv[2]]
    engine = make_engine(**json.loads(sys.argv[3]))
    engine(JOB["together"][:8])
    engine(JOB["alone"][:1])
    print("{}", flush=True)  # tells `benchmark.py` that the engine is warm
    for _ in sys.stdin:
        seconds, translations = timed(engine, JOB["together"])
        latencies = [timed(engine, [text])[0] for text in JOB["alone"]]
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        report = {
            "seconds": seconds,
            "latencies": latencies,
            "peak_memory_mb": int(peak_kb) / 1024,
            "translations": translations,
        }
        print(json.dumps(report), flush=True)


if __name__ == "__main__":
    main()
