"""Builds the program that runs under each kind of frame that an unwinder can trip over."""

import shutil

from support import PROGRAMS

SOURCES = PROGRAMS / "unwind"
WITHOUT_CFI = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
KEEP_CALLERS = "-fno-optimize-sibling-calls"


def build_detours(program, compiler, level, *extra):
    """Its command line, built in the current directory: the program and a library to load."""

    def build(source, name, *flags):
        return shutil.copy(program(SOURCES / source, *flags, compiler=compiler, name=name), name)

    shared = [level, "-shared", "-fPIC", *extra]
    build("library.c", "liblinked.so", *shared)
    build("library.c", "libloaded.so", *shared, "-O1")
    frames = ["-fno-omit-frame-pointer", "-momit-leaf-frame-pointer"]
    build("without_cfi.c", "bare.o", "-c", "-O2", KEEP_CALLERS, *frames, *WITHOUT_CFI)
    inputs = ["bare.o", "liblinked.so", "-Wl,-rpath,$ORIGIN", "-pthread"]
    build("detours.c", "detours", level, KEEP_CALLERS, "-fomit-frame-pointer", *extra, *inputs)
    return "./detours", "./libloaded.so"
