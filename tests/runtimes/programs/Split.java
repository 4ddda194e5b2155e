// Spends 60%, 30% and 10% of its time in three methods.
// Usage: Split TURNS_OF_A_CALL SECONDS [wait]
// Around long calls it prints its CPU time.
import java.lang.management.ManagementFactory;

public class Split {
	static final int SCALE = 30; // Compiled code needs more turns for a call of the same length.
	static volatile long sink;

	static class Mill {
		long grind(int turns) {
			long total = sink;
			for (int turn = 0; turn < turns; turn++) total = total * total + turn; // THE HOT LINE
			return total;
		}
	}

	static long shake(int turns) {
		long total = sink;
		for (int turn = 0; turn < turns; turn++) total = total * total + turn;
		return total;
	}

	static long sift(int turns) {
		return shake(turns);
	}

	static long pack(int turns) {
		long total = sink;
		for (int turn = 0; turn < turns; turn++) total = total * total + turn;
		return total;
	}

	static void lap(int turns) {
		if (turns > 1000000)
			System.err.println(ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() / 1e9);
	}

	static void round(Mill mill, int turns) {
		lap(turns);
		sink = mill.grind(6 * turns); // THE CALL
		lap(turns);
		sink = sift(3 * turns);
		lap(turns);
		sink = pack(turns);
		lap(turns);
	}

	public static void main(String[] arguments) throws Exception {
		int turns = SCALE * Integer.parseInt(arguments[0]);
		if (arguments.length > 2) {
			System.out.println("ready");
			System.in.read();
		}
		// Counted in turns, so that a busy machine gives as many samples.
		Mill mill = new Mill();
		for (double left = Double.parseDouble(arguments[1]) * 7e8; left > 0; left -= 10.0 * turns)
			round(mill, turns);
		System.out.println("done");
		while (System.in.read() >= 0) {}
	}
}
