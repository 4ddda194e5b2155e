"""Keeps the interpreter and several of its libraries busy."""

import hashlib
import json
import re
import time
import zlib

while time.process_time() < 0.5:
    text = json.dumps({str(number): [number, str(number)] for number in range(2000)})
    zlib.compress(repr(json.loads(text)).encode())
    hashlib.sha256(" ".join(re.findall(r"\d+", text)).encode()).digest()
