"""A job that builds a table, holds an array, and sends the rows through JSON."""

import json
import random
import re

import numpy


def make_rows(count: int) -> list[dict[str, object]]:
    return [
        {"id": i, "text": "x" * random.randrange(10, 3000), "tags": [str(j) for j in range(20)]}
        for i in range(count)
    ]


def main() -> None:
    random.seed(1)
    array = numpy.ones((2000, 2000))
    for _ in range(20):
        array[:300] = array[:300] * 2 + 1
    rows = make_rows(30_000)
    for start in [*range(0, len(rows), 100)] * 4:
        text = json.dumps(rows[start : start + 100])
        json.loads(text)
        re.findall(r"\d+", text)


main()
