"""Random pairs, read back from standard writers in each format, compression and encoding."""

import bz2
import csv
import gzip
import io
import json
import lzma
import random
from xml.etree import ElementTree

import openpyxl
import pytest

from kformer.data.corpus import read_corpus

WORDS = [
    "a",
    "Tür",
    "naïve",
    "中文",
    "，",
    "😀",
    '"',
    '"so"',
    "'",
    ",",
    ";",
    "|",
    "<b>",
    "&amp;",
    "\\n",
    "3.5",
    "{",
]
COMPRESSIONS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}
# Each encoding, with what --encoding must say for it.
ENCODINGS = {
    "utf-8": None,
    "utf-8-sig": None,
    "utf-16": None,
    "utf-16-be": "utf-16-be",
    "gb18030": "gb18030",
}


def aligned(pairs, end, rng):
    return {
        f"a.{side}": "".join(pair[i] + end for pair in pairs) for i, side in enumerate(("en", "de"))
    }


def tsv(pairs, end, rng):
    header = rng.choice([[], [("en", "de")]])
    return {"p.tsv": end.join("\t".join(pair) for pair in header + pairs)}


def spreadsheet(pairs, end, rng):
    separator = rng.choice(",;\t")
    text = io.StringIO()
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([("Source", "Target"), *pairs])
    return {"p.csv": text.getvalue()}


def jsonl(pairs, end, rng):
    shape = rng.choice([lambda a, b: [a, b], lambda a, b: {"translation": {"en": a, "de": b}}])
    return {
        "p.jsonl": end.join(
            json.dumps(shape(*pair), ensure_ascii=rng.random() < 0.5) for pair in pairs
        )
    }


def tmx(pairs, end, rng):
    root = ElementTree.Element("tmx")
    ElementTree.SubElement(root, "header", srclang="en")
    body = ElementTree.SubElement(root, "body")
    for pair in pairs:
        unit = ElementTree.SubElement(body, "tu")
        unit.tail = end
        for language, text in rng.sample(list(zip(("en", "de"), pair, strict=True)), 2):
            variant = ElementTree.SubElement(unit, "tuv", {"xml:lang": language})
            ElementTree.SubElement(variant, "seg").text = text
    return {"m.tmx": ElementTree.tostring(root, encoding="unicode")}


def random_pairs(rng):
    def sentence():
        return " ".join([*rng.choices(WORDS, k=rng.randrange(6)), "Straße"][:: rng.choice([1, -1])])

    return [(sentence(), sentence()) for _ in range(rng.choice([1, 2, 5, 30, 250]))]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("write", [aligned, tsv, spreadsheet, jsonl, tmx])
def test_text_formats(tmp_path, write, encoding):
    rng = random.Random(f"{write.__name__} {encoding}")
    for suffix, compress in [*COMPRESSIONS.items()] * 3:
        pairs = random_pairs(rng)
        files = write(pairs, rng.choice(["\n", "\r\n", "\r"]), rng)
        paths = [tmp_path / (name + suffix) for name in files]
        for path, text in zip(paths, files.values(), strict=True):
            path.write_bytes(compress(text.encode(encoding)))
        assert list(read_corpus(*paths, encoding=ENCODINGS[encoding])) == pairs


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_workbooks(tmp_path, suffix):
    rng = random.Random(suffix)
    pairs = random_pairs(rng)
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rng.choice([[], [("en", "de")]]) + pairs:
        book.active.append(row)
    book.save(content)
    (tmp_path / f"b.xlsx{suffix}").write_bytes(COMPRESSIONS[suffix](content.getvalue()))
    assert list(read_corpus(tmp_path / f"b.xlsx{suffix}")) == pairs
