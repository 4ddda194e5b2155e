# Spends 60%, 30% and 10% of its time in three methods.
# Usage: split.rb TURNS_OF_A_CALL SECONDS [wait]
# Around long calls it prints its CPU time.

class Mill
  def grind(turns)
    total = turn = 0
    total += turn & 7 while (turn += 1) < turns # THE HOT LINE
    total
  end
end

module Sieve
  def self.sift(turns)
    { turns => 0 }.each_key do |count|
      total = turn = 0
      total += turn & 7 while (turn += 1) < count
    end
  end
end

def pack(turns)
  total = turn = 0
  total += turn & 7 while (turn += 1) < turns
  total
end

def lap(turns)
  $stderr.puts Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) if turns > 100_000
end

def main(turns, seconds)
  mill = Mill.new
  deadline = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) + seconds
  while Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID) < deadline
    lap(turns)
    mill.grind(6 * turns) # THE CALL
    lap(turns)
    Sieve.sift(3 * turns)
    lap(turns)
    pack(turns)
    lap(turns)
  end
end

if ARGV.include?("wait")
  puts "ready"
  $stdout.flush
  $stdin.gets
end
main(3 * ARGV[0].to_i, ARGV[1].to_f)
puts "done"
$stdout.flush
$stdin.read
