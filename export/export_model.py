"""Export a model as the next version for TF Serving, unless it scores worse than it should."""

import argparse
import sys

import kformer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a model folder")
parser.add_argument("directory", help="the folder of versions that the server watches")
parser.add_argument(
    "--valid", nargs="+", metavar="FILE", help="a corpus to score the model on first"
)
parser.add_argument("--min-bleu", type=float, help="what it must score there")
arguments = parser.parse_args()
if arguments.min_bleu is not None and not arguments.valid:
    parser.error("--min-bleu needs --valid")

try:
    if arguments.valid:
        scores = kformer.load(arguments.model).evaluate(*arguments.valid)
        print(scores, file=sys.stderr)
        if scores.bleu < (arguments.min_bleu or 0):
            sys.exit(f"error: BLEU is below {arguments.min_bleu:g}, so nothing was exported.")
    print(kformer.export(arguments.model, arguments.directory))
except kformer.KformerError as error:
    sys.exit(f"error: {error}")
