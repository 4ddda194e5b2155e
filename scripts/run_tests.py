"""Runs the tests on the plain build and on the sanitized one, and prints the sum of the results."""

import subprocess
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

EVERYWHERE = "not slow_guest and not machines"
# A sanitized program takes too long to start under emulation, packages have their own builds, and
# the script of a page is the same from either.
RUNS = {
    Path("build"): EVERYWHERE,
    Path("build/sanitize"): f"{EVERYWHERE} and not guest and not packaging and not browser",
}


def run_pytest(build: Path, markers: str, arguments: list[str]) -> Counter[str]:
    results = build / "results.xml"
    results.unlink(missing_ok=True)
    print(f"Testing {build}/sonde", flush=True)
    status = subprocess.call(
        [sys.executable, "-m", "pytest", "--quiet", "--numprocesses=auto", "--dist=loadfile"]
        + [f"--sonde={build}/sonde", "-m", markers, f"--junitxml={results}", *arguments]
    )
    outcomes: Counter[str] = Counter()
    for case in ElementTree.parse(results).iter("testcase") if results.exists() else []:
        tags = {child.tag for child in case}
        if tags & {"failure", "error"}:
            outcomes["failed"] += 1
        else:
            outcomes["skipped" if "skipped" in tags else "passed"] += 1
    if status and not outcomes["failed"]:
        outcomes["failed"] = 1  # pytest itself went wrong.
    return outcomes


def main() -> int:
    total: Counter[str] = Counter()
    for build, markers in RUNS.items():
        total += run_pytest(build, markers, sys.argv[1:])
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return bool(total["failed"])


if __name__ == "__main__":
    sys.exit(main())
