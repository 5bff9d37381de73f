"""Translate over REST, with TF Serving or `kformer serve`. It needs nothing but Python."""

import argparse
import json
import sys
import urllib.error
import urllib.request

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument(
    "url", help="the model's address, such as http://127.0.0.1:8501/v1/models/en-de"
)
parser.add_argument("text", nargs="+")
arguments = parser.parse_args()

body = json.dumps({"instances": arguments.text}).encode()
try:
    with urllib.request.urlopen(f"{arguments.url}:predict", body, timeout=60) as response:
        predictions = json.load(response)["predictions"]
except urllib.error.HTTPError as error:
    sys.exit(f"error: {error.code} {error.read().decode(errors='replace')}")
except (OSError, ValueError) as error:
    sys.exit(
        f"error: cannot reach {arguments.url} ({error}); "
        "check the address, and that the server is running."
    )

for number, prediction in enumerate(predictions, 1):
    print(prediction["translation"])
    if prediction["truncated"]:
        print(f"warning: text {number} was cut at a length limit", file=sys.stderr)
