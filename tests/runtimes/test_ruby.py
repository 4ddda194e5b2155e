"""What is particular to Ruby."""

from pathlib import Path

from support import run
from support.runtimes import RUBY, as_user, each_runtime, each_user, stacks_of
from support.stack_text import is_complete, names

pytestmark = each_runtime(RUBY)

WORK = """
module Outer
  class Worker
    def spin = 2_000_000.times.sum { |turn| turn * turn }
    def self.in_thread = new.spin
    def self.in_fiber = new.spin
  end
end
Thread.new { Outer::Worker.in_thread; sleep 0.7 }.join
Fiber.new { Outer::Worker.in_fiber }.resume
"""


@each_user
def test_threads_and_fibers_have_their_methods_and_those_of_c(sonde, runtime, is_root):
    Path("work.rb").write_text(WORK)
    stacks = stacks_of(as_user(sonde, is_root), runtime.program, "--disable-gems", "work.rb")
    inner = [names(stack) for stack in stacks if "block in Outer::Worker#spin" in names(stack)]
    callers = set()
    for stack in inner:
        assert stack.index("Enumerable#sum") < stack.index("Outer::Worker#spin")
        callers.add(stack[stack.index("Outer::Worker#spin") + 1])
    assert callers == {"Outer::Worker.in_thread", "Outer::Worker.in_fiber"}
    # Before 3.3, a thread's first frame holds a megabyte.
    in_thread = [stack for stack in stacks if "Outer::Worker.in_thread" in names(stack)]
    assert sum(map(is_complete, in_thread)) > 0.9 * len(in_thread)


def test_compiled_code_keeps_its_place_among_the_native_frames(sonde, runtime):
    command = runtime.split(600, 0.3)
    stacks = stacks_of(sonde, command[0], "--yjit", "--yjit-call-threshold=1", *command[1:])
    inner = [names(stack) for stack in stacks if "block in Sieve.sift" in names(stack)]
    order = ["block in Sieve.sift", "rb_hash_foreach", "Hash#each_key", "ruby_run_node"]
    whole = [stack for stack in inner if [name for name in stack if name in order] == order]
    assert len(whole) > 0.9 * len(inner)


def test_a_stripped_ruby_is_read(sonde, runtime):
    library = run(runtime.program, "-e", r"print File.read('/proc/self/maps')[%r{/\S*libruby.*}]")
    run("strip", "-o", "libruby.so", library.stdout)
    stacks = stacks_of(sonde, "env", "LD_PRELOAD=./libruby.so", *runtime.split(600, 0.2))
    inner = [stack for stack in stacks if runtime.own(stack) == RUBY.sixty]
    assert any(Path(frame.dso) == Path("libruby.so").resolve() for frame in inner[0])
    assert any(
        names(stack).index("<main>") < names(stack).index("ruby_run_node") for stack in inner
    )
