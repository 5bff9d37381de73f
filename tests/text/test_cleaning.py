import random
import re
import unicodedata

from kformer.text.cleaning import SPACES, clean

# Marks of several classes, signs that decompose into marks, and what may interrupt a run of them.
MARKS = "\u0301\u0323\u0327\u0338\u0344\u0345\u05b0\u0f71\u0f73\u0f75\u0dd9\u0dcf\u3099≠=΅.\u200d\ufeff\0"


def test_a_long_run_of_marks_is_composed_as_unicodedata_does_it():
    rng = random.Random(0)
    for _ in range(200):
        runs = ("".join(rng.choices(MARKS[: rng.randint(2, len(MARKS))], k=rng.randrange(400))) for _ in range(4))
        text = "".join(rng.choice("aệかᄀ ") + run for run in runs)
        assert clean(text) == unicodedata.normalize("NFC", re.sub(SPACES, " ", text).strip(" "))
