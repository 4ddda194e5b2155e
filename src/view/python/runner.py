"""Runs one perf script on the messages that calls.c sends, in the process that child.c starts.

A message is a list of calls, a tuple that names the values of a field, or None at the end.
"""

from __future__ import annotations

import os
import signal
import struct
import sys
import types

TYPE_CHECKING = False  # Importing typing would take as long as all the rest of the start.
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PERF_DIRECTORIES = ("/usr/lib/perf-core", "/usr/libexec/perf-core")
HAS_VARIABLE_ARGUMENTS = 4  # In co_flags.


def add_modules(sources: dict[str, str], directory: str) -> dict[str, Any]:
    """A module of the same name beside the script comes first, as it does under perf."""
    modules = {}
    for name, source in sources.items():
        modules[name] = types.ModuleType(name)
        exec(compile(source, f"<sonde's {name}>", "exec"), vars(modules[name]))
        if not os.path.exists(os.path.join(directory, name + ".py")):
            sys.modules[name] = modules[name]
    return modules


def load_script(path: str) -> dict[str, Any]:
    script = sys.modules["__main__"] = types.ModuleType("__main__")
    script.__file__ = path
    with open(path, "rb") as file:
        code = compile(file.read(), path, "exec", dont_inherit=True)
    exec(code, vars(script))
    return vars(script)


def describe_functions(script: dict[str, Any]) -> bytes:
    """One that takes any number of arguments, or does not tell, counts as declaring none."""
    lines = []
    for name, value in script.items():
        if callable(value):
            code = getattr(value, "__code__", None)
            is_fixed = code and not code.co_flags & HAS_VARIABLE_ARGUMENTS
            count = code.co_argcount - hasattr(value, "__self__") if code and is_fixed else 0
            lines.append(f"\n{name} {count}")
    text = "".join(lines).encode()
    return struct.pack("I", len(text)) + text


def define_names(core: Any, event: str, field: str, joint: str | None, names: Any) -> None:
    if joint is None:
        core.symbolic_fields[event][field]["values"].update(names)
    else:
        core.define_flag_field(event, field, joint)
        core.flag_fields[event][field]["values"].update(names)


def run(setup: dict[str, Any], load: Callable[[], Any], questions: Any) -> None:
    directory = os.path.dirname(os.path.realpath(sys.argv[0]))
    modules = add_modules(setup["modules"], directory)
    modules["Util"]._syscalls = setup["syscalls"]
    context = setup["context"]
    context += [0, questions]
    modules["perf_trace_context"].perf_script_context = context
    sys.path.insert(0, directory)

    interrupted = False

    def on_interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, on_interrupt)
    script = load_script(sys.argv[0])
    if script.get("perf_db_export_mode"):
        sys.exit(
            "sonde: the script asks for perf's database export, which sonde lacks\n"
            "'sonde export --format jsonl' gives rows to load into a database"
        )
    script.get("trace_begin", tuple)()
    questions.write(describe_functions(script))

    # An interrupted recorder ends its stream by itself, after the last of its samples.
    while not interrupted or setup["is_stream"]:
        try:
            message = load()
        except setup["end_of_messages"]:
            if not interrupted:
                raise SystemExit(1) from None  # sonde has failed, and says why.
            break
        if message is None:
            break
        if isinstance(message, tuple):
            define_names(modules["Core"], *message)
            continue
        items = iter(message)
        for context[0], function, arguments in zip(items, items, items):  # noqa: B905
            script[function](*arguments)
        if setup["is_stream"]:
            sys.stdout.flush()
    script.get("trace_end", tuple)()
    if interrupted and not setup["is_stream"]:
        sys.stdout.flush()
        os.kill(os.getpid(), signal.SIGINT)


def show_exception(error: BaseException) -> None:
    """With the script's frames, and none of these."""
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == "<sonde>":
        frames = frames.tb_next
    sys.stdout.flush()
    sys.excepthook(type(error), error.with_traceback(frames), frames)


def main(
    setup: dict[str, Any], load: Callable[[], Any], messages_fd: int, questions_fd: int
) -> None:
    import pickle

    if pickle.HIGHEST_PROTOCOL < 5:
        sys.exit(f"sonde: scripts need Python 3.8 or later, and {sys.executable} is older")
    os.set_inheritable(messages_fd, False)
    os.set_inheritable(questions_fd, False)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    found = next(filter(os.path.isdir, PERF_DIRECTORIES), PERF_DIRECTORIES[0])
    os.environ.setdefault("PERF_EXEC_PATH", found)
    del sys.argv[0]
    setup["end_of_messages"] = (EOFError, pickle.UnpicklingError)
    try:
        run(setup, load, os.fdopen(questions_fd, "r+b", buffering=0))
    except Exception as error:
        show_exception(error)
        sys.exit(1)
