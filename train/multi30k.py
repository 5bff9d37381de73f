"""Train an English to German translator on Multi30k.

The corpus is downloaded unless a folder already holds it. Multi30k (Elliott, Frank, Sima'an and
Specia, 2016) is for non-commercial research and education.
"""

import argparse
import hashlib
import http.client
import sys
import urllib.request
from pathlib import Path

import kformer

URL = "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1"
CORPUS = {  # with each file's SHA-256
    "raw/train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "raw/train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "raw/val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "raw/val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "raw/test_2016_flickr.en.gz": (
        "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9"
    ),
    "raw/test_2016_flickr.de.gz": (
        "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8"
    ),
}
TOKENISED_REFERENCES = {
    "tok/val.lc.norm.tok.de": "97232bd273eceb7207f689527386a97e4be2616b18ada47576bdaf96c8ae1f00",
    "tok/test_2016_flickr.lc.norm.tok.de": (
        "c6a33d39d48f9f510de147651316cd9d918e09ad0219df734a2f16b6baccacc4"
    ),
}


def fetch(folder: Path, files: dict[str, str]) -> None:
    """Download the files that `folder` lacks, and check them all."""
    for name, sha256 in files.items():
        path = folder / Path(name).name
        if path.exists():
            _check(path.read_bytes(), sha256, origin=str(path))
            continue
        content = _download(name, folder)
        _check(content, sha256, origin=f"{URL}/{name}")
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_bytes(content)
        partial.replace(path)


def _check(content: bytes, sha256: str, origin: str) -> None:
    """Raise a `KformerError` unless the content has this checksum."""
    if hashlib.sha256(content).hexdigest() != sha256:
        raise kformer.KformerError(
            f"{origin} is not Multi30k's file, as its SHA-256 differs; fetch it again."
        )


def _download(name: str, folder: Path) -> bytes:
    """Return one file of the corpus. `folder` is only for the advice if that fails."""
    print(f"downloading {name}", file=sys.stderr)
    try:
        with urllib.request.urlopen(f"{URL}/{name}", timeout=30) as response:
            return response.read()
    except (OSError, http.client.HTTPException) as error:
        raise kformer.KformerError(
            f"Cannot download {URL}/{name} ({error}); if this machine is offline, "
            f"copy the corpus into {folder}, or give its folder as --data."
        ) from None


def main() -> None:
    """Fetch the corpus, and train with the recipe `multi30k.toml`."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, default=Path("data/multi30k"), help="where the corpus is, or is to go"
    )
    parser.add_argument("--out", type=Path, default=Path("runs/multi30k"))
    parser.add_argument("--minutes", type=float, help="in place of the recipe's")
    parser.add_argument("--resume", action="store_true")
    parser.add_argument(
        "--fetch-only", action="store_true", help="get the corpus and its references; do not train"
    )
    arguments = parser.parse_args()

    data = arguments.data
    fetch(data, CORPUS)
    if arguments.fetch_only:
        fetch(data, TOKENISED_REFERENCES)
        return
    kformer.train(
        data / "train.en.gz",
        data / "train.de.gz",
        valid=[data / "val.en.gz", data / "val.de.gz"],
        config=Path(__file__).with_suffix(".toml"),
        out=arguments.out,
        minutes=arguments.minutes,
        resume=arguments.resume,
    )
    test_set = f"{data}/test_2016_flickr.en.gz {data}/test_2016_flickr.de.gz"
    print(f"To score it: kformer evaluate {arguments.out} {test_set}")


if __name__ == "__main__":
    try:
        main()
    except (kformer.KformerError, OSError) as error:
        sys.exit(f"error: {error}")
