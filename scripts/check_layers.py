"""Checks that each folder of src/ includes only from those above it in docs/architecture.md."""

import re
import sys
from pathlib import Path


def main() -> int:
    table = Path("docs/architecture.md").read_text()
    layers = re.findall(r"^\| `src/(\w+)/`", table, re.MULTILINE)
    faults = []
    for source in sorted(Path("src").glob("*/**/*.[ch]")):
        folder = source.parts[1]
        allowed = layers[: layers.index(folder) + 1] if folder in layers else []
        for included in re.findall(r'^#include "(\w+)/', source.read_text(), re.MULTILINE):
            if included not in allowed:
                faults.append(f"{source}: {folder}/ may not include from {included}/")
    for fault in faults:
        print(fault)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
