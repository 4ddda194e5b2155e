"""Counting whole CPUs in the x86-64 guest, and hardware events in the arm64 guest."""

import re

import pytest
from support import CASES, PROGRAMS, ROOT, run
from support.counts import counts, rows, shape

PLACES = {
    "no-aggr": ["CPU0", "CPU1"],
    "per-core": ["S0-D0-C0;1", "S0-D0-C1;1"],
    "per-die": ["S0-D0;2"],
    "per-socket": ["S0;2"],
    "per-node": ["N0;2"],
}
METRICS = "IpB,IpCall,IpTB,IPC,Retiring_SMT,Frontend_Bound_SMT,Kernel_Utilization,CPU_Utilization"

WHOLE_CPUS = f"""
trap 'tail -n 5 "$(ls -t | head -n 1)" >&2' EXIT
on1="taskset -c 1 ./countable faults 5000"
for place in {" ".join(PLACES)}; do
    sonde stat -a --$place '-x;' -e faults $on1 2>$place
done
sonde stat -C 0 '-x;' -e faults $on1 2>cpu0
sonde stat -a -A '-x;' -e software/config=2,percore/ true 2>percore
sonde stat -a --per-thread '-x;' -e task-clock sleep 0.1 2>threads
sonde stat record -a '-x;' -A -e faults -o counts.data $on1 2>recorded
sonde stat report '-x;' -i counts.data 2>reported
sonde stat report '-x;' --per-socket -i counts.data 2>reported-socket
perf stat '-x;' report -i counts.data 2>reported-by-perf

cgroups=/sys/fs/cgroup
# Until a controller is enabled, this kernel gives new cgroups none for perf events either.
echo +pids >$cgroups/cgroup.subtree_control
mkdir $cgroups/busy $cgroups/calm
inside="echo \\$\\$ >$cgroups/busy/cgroup.procs; exec $on1"
sonde stat -a '-x;' -e faults,faults -G busy,calm sh -c "$inside" 2>cgroups
sonde stat -a '-x;' -e faults --for-each-cgroup '(busy|calm)$' sh -c "$inside" 2>each-cgroup

sonde stat -a '-x;' -e mem:jiffies:w sleep 0.2 2>jiffies
sonde stat -M {METRICS} --metric-only -a -I 1000 sleep 2 2>metrics
mkfifo /tmp/spinning
taskset -c 1 sh -c ': >/tmp/spinning; while :; do :; done' &
: </tmp/spinning
sonde stat -a -A '-x;' -M CPU_Utilization --metric-only --timeout 500 2>utilization
kill $!
sonde doctor whole kernel >doctor
"""


@pytest.fixture(scope="module")
def x86(guest, program):
    results = guest(WHOLE_CPUS, program(PROGRAMS / "countable.c", "-O1", "-static"))
    return lambda name: (results / name).read_text()


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.parametrize("place", PLACES)
def test_counts_land_in_their_place(x86, place):
    found = re.findall(r"^(.*);(\d+);;faults;", x86(place), re.MULTILINE)
    assert [label for label, _ in found] == PLACES[place]
    assert [int(faults) >= 5000 for _, faults in found] == [False] * (len(found) - 1) + [True]


@pytest.mark.guest
@pytest.mark.slow
def test_chosen_cpus_cores_and_threads(x86):
    assert counts(x86("cpu0"))["faults"] < 5000
    assert re.findall(r"^(\S+?);", x86("percore"), re.MULTILINE) == ["S0-D0-C0", "S0-D0-C1"]
    assert re.search(r"^sonde-\d+;[\d.]+;msec;task-clock", x86("threads"), re.MULTILINE)


@pytest.mark.guest
@pytest.mark.slow
def test_a_recording_of_cpus(x86):
    assert x86("reported") == x86("reported-by-perf") == x86("recorded")
    total = sum(int(row.value) for row in rows(x86("recorded"), lead=1))
    assert x86("reported-socket").startswith(f"S0;2;{total};")


@pytest.mark.guest
@pytest.mark.slow
@pytest.mark.parametrize("name", ["cgroups", "each-cgroup"])
def test_cgroups(x86, name):
    busy, calm = (line.split(";") for line in x86(name).splitlines())
    assert busy[3] == "busy" and int(busy[0]) >= 5000
    assert calm[3] == "calm" and calm[0] == "<not counted>"


@pytest.mark.guest
@pytest.mark.slow
def test_a_breakpoint_on_a_kernel_symbol(x86):
    assert counts(x86("jiffies"))["mem:jiffies:w"] > 0


@pytest.mark.guest
@pytest.mark.slow
def test_metrics_without_a_pmu(x86):
    left_out = re.findall(r"(\w+) is left out: cannot count \w+", x86("metrics"))
    assert left_out == METRICS.split(",")[:-1]
    assert re.search(r"time +CPU_Utilization \n( +[\d.]+ +[01]\.\d\d \n){2}", x86("metrics"))
    idle, busy = (float(line.split(";")[1]) for line in x86("utilization").splitlines()[1:])
    assert idle < busy and 0.5 < busy <= 1


@pytest.mark.guest
@pytest.mark.slow
def test_doctor_on_whole_cpus(x86):
    assert x86("doctor").count(": Ok\n") == 4


TEN = ",".join(["r11"] * 10)
HARDWARE = f"""
work="./countable faults 20000"
for tool in sonde perf; do
    $tool stat '-x;' -e cycles:u,instructions:u $work 2>$tool-user
    $tool stat '-x;' -e {TEN} $work 2>$tool-ten
    $tool stat -a --per-core -e cpu-clock,cycles,instructions true 2>$tool-cores
    $tool stat -a -A -I 100 --interval-count 1 -e cycles 2>$tool-cpus
done
sonde stat '-x;' -e cycles,inst_retired,armv8_pmuv3/event=0x11/ $work 2>whole
sonde stat '-x;' --no-scale -e {TEN} $work 2>unscaled
sonde stat '-x;' -e '{{{TEN}}}:W' $work 2>weak
sonde stat '-x;' -e '{{{TEN}}}' $work 2>strong
sonde stat -M {METRICS} --metric-only -a -I 1000 sleep 2 2>metrics
sonde stat '-x;' -M IPC,Kernel_Utilization --metric-only $work 2>ipc
sonde doctor -v parsing pmu stack >doctor
sonde record -o perf.data -g -e cycles ./deep-stack
sonde script -i perf.data -F ip,sym >stacks
sonde record -o fp.data --call-graph fp -e cycles:u -c 5000000 ./fp-leaf-caller
sonde export -i fp.data >by_frame_pointers
"""


@pytest.fixture(scope="module")
def arm64(guest, program):
    run(ROOT / "scripts/cross-arm64", timeout=None)
    cross = {"compiler": "aarch64-linux-gnu-gcc"}
    countable = program(PROGRAMS / "countable.c", "-O1", "-static", **cross)
    deep = program(CASES / "deep-stack/main.c", "-O2", **cross)
    leaf = program(CASES / "fp-leaf-caller/main.c", "-O2", "-fno-omit-frame-pointer", **cross)
    binary = ROOT / "build/arm64/sonde"
    results = guest(HARDWARE, countable, deep, leaf, options=["--arm64"], binary=binary)
    return lambda name: (results / name).read_text()


@pytest.mark.slow_guest
def test_cycles_and_instructions_as_perf_counts_them(arm64):
    assert counts(arm64("sonde-user")) == pytest.approx(counts(arm64("perf-user")), rel=0.01)
    cycles, *others = counts(arm64("whole")).values()
    assert others == pytest.approx([cycles, cycles], rel=0.01)
    for layout in "cores", "cpus":
        assert shape(arm64(f"sonde-{layout}")) == shape(arm64(f"perf-{layout}"))


@pytest.mark.slow_guest
@pytest.mark.parametrize("name", ["sonde-ten", "weak", "perf-ten"])
def test_ten_events_on_seven_counters_are_scaled(arm64, name):
    cycles = counts(arm64("whole"))["cycles"]
    found = rows(arm64(name))
    assert [float(row.value) for row in found] == pytest.approx([cycles] * 10, rel=0.05)
    assert all(50 < float(row.percent) < 90 for row in found)


@pytest.mark.slow_guest
def test_without_scaling_or_a_weak_group(arm64):
    assert counts(arm64("unscaled"))["r11"] < 0.9 * counts(arm64("whole"))["cycles"]
    assert [row.value for row in rows(arm64("strong"))][7:] == ["<not supported>"] * 3
    assert ":W" in arm64("strong")


@pytest.mark.slow_guest
def test_generic_metrics_on_arm(arm64):
    assert re.search("time +IPC +Kernel_Utilization +CPU_Utilization", arm64("metrics"))
    assert "IpB is left out: cannot count branches" in arm64("metrics")
    ipc, kernel, _ = arm64("ipc").splitlines()[1].split(";")
    assert ipc == "1.00" and 0.9 < float(kernel) <= 1


@pytest.mark.slow_guest
def test_complete_stacks_on_cycles(arm64):
    assert arm64("doctor").count(": Ok\n") == 3 and "samples of cycles" in arm64("doctor")
    assert "only x86-64 has a walker" in arm64("doctor")
    stacks = arm64("stacks").strip().split("\n\n")
    assert len(stacks) > 50 and sum(" main\n" in stack for stack in stacks) > 0.9 * len(stacks)


@pytest.mark.slow_guest
def test_frame_pointers_keep_the_caller_of_a_leaf(arm64):
    callers = re.findall(r"(\w+;\w+);leaf \d", arm64("by_frame_pointers"))
    assert set(callers) == {"main;heavy", "main;light"}
