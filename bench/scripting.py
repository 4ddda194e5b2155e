"""Times `script -s` on a million tracepoints, beside perf's. Recording them needs root."""

import sys
from pathlib import Path

from measure import SONDE, compare, enter_directory, output_of

SHIPPED = Path("/usr/lib/perf-core/scripts/python")
SCRIPTS = {
    "count.py": "n = 0\ndef raw_syscalls__sys_enter(name, context, cpu, s, ns, pid, comm, chain, id, args):\n"
    "    global n\n    n += 1\ndef trace_end(): print(n)\n",
    "unhandled.py": "n = 0\ndef trace_unhandled(name, context, fields):\n"
    "    global n\n    n += fields['id']\ndef trace_end(): print(n)\n",
}


def main() -> None:
    sonde = Path(sys.argv[1]).resolve() if sys.argv[1:] else SONDE
    enter_directory()
    copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=500000"]
    output_of(
        sonde, "record", "-m", "64M", "-e", "raw_syscalls:sys_enter", "-o", "calls.data", *copy
    )
    for name, text in SCRIPTS.items():
        Path(name).write_text(text)
    print("| Script | perf | sonde | Ratio |\n|---|---|---|---|")
    for script in [*map(Path, SCRIPTS), SHIPPED / "syscall-counts-by-pid.py"]:
        tools = ["unshare --mount perf", str(sonde)]
        theirs, ours = compare([f"{tool} script -i calls.data -s {script}" for tool in tools], 60)
        ratio = theirs.seconds / ours.seconds
        print(f"| {script.name} | {theirs.seconds:.2f} s | {ours.seconds:.2f} s | {ratio:.1f}× |")


if __name__ == "__main__":
    main()
