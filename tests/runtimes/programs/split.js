// Spends 60%, 30% and 10% of its time in three functions.
// Usage: split.js TURNS_OF_A_CALL SECONDS [wait]
// Around long calls it prints its CPU time.
const SCALE = 30; // Compiled code needs more turns for a call of the same length.
let sink = 0;

class Mill {
	grind(turns) {
		let total = sink;
		for (let turn = 0; turn < turns; turn++) total = (Math.imul(total, total) + turn) | 0; // THE HOT LINE
		return total;
	}
}

function shake(turns) {
	let total = sink;
	for (let turn = 0; turn < turns; turn++) total = (Math.imul(total, total) + turn) | 0;
	return total;
}

function sift(turns) {
	return shake(turns);
}

function pack(turns) {
	let total = sink;
	for (let turn = 0; turn < turns; turn++) total = (Math.imul(total, total) + turn) | 0;
	return total;
}

// Of this thread alone, since the compilers have others.
const cpuTime = () => parseInt(require("fs").readFileSync("/proc/thread-self/schedstat")) / 1e9;

function lap(turns) {
	if (turns > 1e6) require("fs").writeSync(2, `${cpuTime()}\n`);
}

function round(mill, turns) {
	lap(turns);
	sink = mill.grind(6 * turns); // THE CALL
	lap(turns);
	sink = sift(3 * turns);
	lap(turns);
	sink = pack(turns);
	lap(turns);
}

// Counted in turns, so that a busy machine gives as many samples.
function main(turns, seconds) {
	const mill = new Mill();
	// Short calls come first. In long ones V8 may leave one of the loops in a slower tier.
	for (let left = seconds * 2e7; left > 0; left -= 2000) round(mill, 200);
	for (let left = seconds * 7e8; left > 0; left -= 10 * turns) round(mill, turns);
}

if (process.argv.includes("wait")) {
	console.log("ready");
	require("fs").readSync(0, Buffer.alloc(1));
}
main(SCALE * process.argv[2], +process.argv[3]);
console.log("done");
require("fs").readFileSync(0);
