"""Translate a sentence with only LiteRT and SentencePiece: litert_client.py VERSION SENTENCE."""

import sys

import numpy as np
import sentencepiece
from ai_edge_litert.interpreter import Interpreter

END = 3
version, sentence = sys.argv[1:]
tokenizer = sentencepiece.SentencePieceProcessor(f"{version}/tokenizer.model")
translate = Interpreter(f"{version}/model.tflite").get_signature_runner("translate")

found = translate(
    source=np.array([[*tokenizer.encode(sentence), END]], np.int32),  # [batch, source]
    n_best=np.array(1, np.int32),
    beam_margin=np.array(1.25, np.float32),
)
best = found["ids"][0, 0]  # the first sentence's best translation, with 0 as padding
print(tokenizer.decode(best[best != 0].tolist()))
