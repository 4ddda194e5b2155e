"""An interpreter's everyday mix: parsing, regular expressions, JSON, compression and sorting."""

import argparse
import ast
import json
import re
import sys
import time
import zlib
from pathlib import Path


def one_round(source: str) -> None:
    tree = ast.parse(source)
    names = sorted(re.findall(r"[a-z_]{4,}", ast.unparse(tree)))
    packed = zlib.compress(json.dumps(names, indent=1).encode())
    json.loads(zlib.decompress(packed))


def main() -> None:
    source = Path(argparse.__file__).read_text()
    seconds = float(sys.argv[1]) if sys.argv[1:] else 2
    while time.process_time() < seconds:
        one_round(source)


if __name__ == "__main__":
    main()
