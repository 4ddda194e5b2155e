"""Builds the wheel for pip. It needs nothing from PyPI, so it works offline with any Python."""

import base64
import hashlib
import re
import subprocess
import sysconfig
import zipfile
from pathlib import Path

METADATA = """\
Metadata-Version: 2.1
Name: sonde
Version: {version}
Summary: Count and sample Linux performance events, and read perf.data recordings
License: MIT
Requires-Python: >=3.11
Provides-Extra: columns
Requires-Dist: numpy; extra == "columns"
"""


def record_line(name: str, contents: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(contents).digest()).rstrip(b"=")
    return f"{name},sha256={digest.decode()},{len(contents)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    subprocess.run(["make", "library"], check=True)
    subprocess.run(
        ["strip", "--strip-debug", "-o", "build/wheel.so", "build/libsonde.so"], check=True
    )
    version = re.findall(r"version: '(.*)'", Path("meson.build").read_text())[0]
    tag = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())
    info = f"sonde-{version}.dist-info"

    files = {
        f"sonde/{path.name}": path.read_bytes()
        for path in sorted(Path("python/sonde").glob("*py*"))
        if path.is_file()
    }
    files["sonde/libsonde.so"] = Path("build/wheel.so").read_bytes()
    files[f"{info}/LICENSE"] = Path("LICENSE").read_bytes()
    files[f"{info}/METADATA"] = METADATA.format(version=version).encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: sonde\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = "".join(record_line(name, contents) for name, contents in files.items())
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    name = f"sonde-{version}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for member, contents in files.items():
            entry = zipfile.ZipInfo(member)
            entry.external_attr = 0o100644 << 16
            wheel.writestr(entry, contents, zipfile.ZIP_DEFLATED)
    return name
