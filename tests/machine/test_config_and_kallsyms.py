"""The commands config and kallsyms."""

import os
from pathlib import Path

import pytest
from support.machines import Machine


def test_settings_are_written_for_perf_and_listed_as_by_perf(sonde, perf):
    sonde("config", "report.children=false", "ui.Word=a b", 'ui.odd=x#"y\\', "report.group=no")
    listed = sonde("config").stdout
    assert listed == 'report.children=false\nreport.group=no\nui.word=a b\nui.odd=x#"y\\\n'
    assert listed == perf("config", "-l").stdout == sonde("config", "--user", "-l").stdout
    assert sonde("config", "ui.word", "ui.none").stdout == "ui.word=a b\n"
    assert sonde("config", "ui.word=c", "UI.word").stdout == "ui.word=c\n"


def test_a_change_keeps_all_other_lines(sonde):
    real = Path("real")
    real.write_bytes(b"# mine\r\n[a] x = 1 ; old\r\n\r\n[b]\r\n  y = 2 # why\r\n[a]\r\n z")
    real.chmod(0o600)
    Path(".perfconfig").symlink_to(real)
    sonde("config", "a.x=3", "b.new=4", "c.d=5")
    assert real.read_text() == (
        "# mine\n[a]\n\tx = 3\n\n[b]\n  y = 2 # why\n\tnew = 4\n[a]\n z\n[c]\n\td = 5\n"
    )
    assert real.stat().st_mode & 0o777 == 0o600


def test_perf_config_names_the_file(sonde):
    sonde("config", "a.b=1", env=os.environ | {"PERF_CONFIG": "other"})
    assert Path("other").read_text() == "[a]\n\tb = 1\n"
    assert not Path(".perfconfig").exists()


@pytest.mark.parametrize(
    "words", ["a", "a.b=", "a].b=1", "a.b=1\n[c]", "-l a.b", "--user --system"]
)
def test_a_bad_word_changes_nothing(sonde, words):
    sonde.fails("config", "good.one=1", *words.split(" "))
    assert not Path(".perfconfig").exists()


def test_a_file_that_is_not_text_is_left_alone(sonde):
    Path(".perfconfig").write_text("[a]\nb = 1\n", encoding="utf-16")
    assert "not text" in sonde.fails("config", "a.b=2")
    assert Path(".perfconfig").read_text("utf-16") == "[a]\nb = 1\n"


def test_kallsyms_prints_perfs_lines(sonde, perf):
    if "0000000000000000 T schedule\n" in Path("/proc/kallsyms").read_text():
        pytest.skip("kernel feature: the addresses of its symbols are hidden")
    theirs = perf("kallsyms", "schedule", "no_such_symbol", "vfs_read").stdout
    ours = sonde("kallsyms", "schedule,no_such_symbol", "vfs_read", check=False)
    assert (ours.stdout, ours.returncode) == (theirs, 1)
    assert sonde("kallsyms", "schedule").stdout.startswith("schedule: [kernel] ")


def test_a_modules_symbols_and_hidden_addresses(on):
    lines = [
        "ffffffff81000000 T _text",
        "ffffffffc0001040 t first\t[demo]",
        "ffffffffc00010a0 t last\t[demo]",
    ]
    files = {"/proc/kallsyms": "\n".join(lines) + "\n"}
    files["/proc/modules"] = "demo 512 0 - Live 0xffffffffc0001000\n"
    assert on(Machine("modular", files=files)).sonde("kallsyms", "first,last").stdout == (
        "first: [demo] [demo] 0xffffffffc0001040-0xffffffffc00010a0 (0x40-0xa0)\n"
        "last: [demo] [demo] 0xffffffffc00010a0-0xffffffffc0001200 (0xa0-0x200)\n"
    )
    secretive = on(Machine("secretive", files={"/proc/kallsyms": "0000000000000000 T _text\n"}))
    assert "kptr_restrict" in secretive.sonde.fails("kallsyms", "_text")
