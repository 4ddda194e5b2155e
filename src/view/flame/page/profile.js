// The profile as html.c wrote it. It never changes.

// As enum flame_kind and enum flame_side in flame.h.
const Kind = {
	user: 0,
	kernel: 1,
	inlined: 2,
	jit: 3,
	Python: 4,
	Java: 5,
	JavaScript: 6,
	Ruby: 7,
	truncated: 8,
	command: 9,
};
const KIND_NAMES = Object.keys(Kind);
const Side = { onCpu: 0, offCpu: 1, old: 2 };
const NO_FUNCTION = -1;

const DIGITS = new Uint8Array(128);
[..."ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"].forEach(
	(character, digit) => (DIGITS[character.charCodeAt(0)] = digit),
);

// Fills @numbers from the text that column.h describes.
function readColumn(text, numbers) {
	const STAR = "*".charCodeAt(0);
	for (let at = 0, count = 0, number = 0, repeats = false; at < text.length; at++) {
		const code = text.charCodeAt(at);
		if (code === STAR) {
			repeats = true;
			continue;
		}
		number = number * 32 + (DIGITS[code] & 31);
		if (DIGITS[code] >= 32) continue;
		if (repeats) numbers.fill(numbers[count - 1], count, (count += number));
		else numbers[count++] = number;
		number = 0;
		repeats = false;
	}
	return numbers;
}

// An array for each member of struct flame_tally. A tally is a position in them.
function readTallies(packed, tickNs) {
	const { count } = packed;
	const column = (name, Type) => readColumn(packed[name], new Type(count));
	const ticksLater = column("ticksLater", Int32Array);
	const time = column("intoTick", Float64Array);
	for (let tally = 0, tick = 0; tally < count; tally++) {
		tick += ticksLater[tally];
		time[tally] += tick * tickNs;
	}
	return {
		count,
		time,
		isSpan: column("isSpan", Uint8Array),
		side: column("side", Uint8Array),
		reason: column("reason", Uint8Array),
		stack: column("stack", Int32Array),
		spot: column("spot", Int32Array),
		event: column("event", Int32Array),
		thread: column("thread", Int32Array),
		weight: column("weight", Float64Array),
		samples: column("samples", Float64Array),
		rootOfSquares: column("rootOfSquares", Float64Array),
	};
}

class Profile {
	constructor({ stacks, stacksLength, tallies, ...plain }) {
		Object.assign(this, plain);
		this.durationNs = this.tickCount * this.tickNs;
		this.tallies = readTallies(tallies, this.tickNs);
		this.packedStacks = readColumn(stacks, new Int32Array(stacksLength));
		this.functionOfSite = Int32Array.from([
			...this.names.keys(),
			...this.code.lines.map(([id]) => id),
		]);
		this.stackCount = this.frameCount = this.deepest = 0;
		for (let at = 0, packed = this.packedStacks; at < packed.length; at += 2 + packed[at + 1]) {
			this.stackCount++;
			this.frameCount += packed[at] + packed[at + 1];
			this.deepest = Math.max(this.deepest, packed[at] + packed[at + 1]);
		}
		this.lanes = this.findLanes();
		this.threadChoices = this.findThreadChoices();
		this.reasonsSeen = this.findReasons();
	}

	// Calls @visit(stack, sites, depth) for each. The sites are root first, and are overwritten.
	eachStack(visit) {
		const packed = this.packedStacks;
		const sites = new Int32Array(this.deepest);
		for (let at = 0, stack = 0; at < packed.length; stack++) {
			let depth = packed[at++];
			for (let left = packed[at++]; left > 0; left--) sites[depth++] = packed[at++];
			visit(stack, sites, depth);
		}
	}

	// A lane is a thread under all of its names, with its tallies. The busiest comes first.
	findLanes() {
		const { threads, tallies } = this;
		const byTid = new Map();
		const laneOf = threads.map(({ pid, tid }, id) => {
			if (!byTid.has(tid)) byTid.set(tid, { pid, tid, threads: [], tallies: [], running: 0 });
			byTid.get(tid).threads.push(id);
			return byTid.get(tid);
		});
		const running = new Float64Array(threads.length);
		for (let tally = 0; threads.length && tally < tallies.count; tally++) {
			laneOf[tallies.thread[tally]].tallies.push(tally);
			if (tallies.event[tally] === this.firstEvent && tallies.side[tally] === Side.onCpu)
				running[tallies.thread[tally]] += tallies.weight[tally];
		}
		for (const lane of byTid.values()) {
			lane.threads.sort((a, b) => running[b] - running[a]);
			lane.running = lane.threads.reduce((sum, id) => sum + running[id], 0);
			lane.name = threads[lane.threads[0]].name;
			lane.label = `${lane.name} ${lane.pid === lane.tid ? "" : `${lane.pid}/`}${lane.tid}`;
		}
		return [...byTid.values()]
			.filter((lane) => lane.tallies.length)
			.sort((a, b) => b.running - a.running || a.tid - b.tid);
	}

	// From its word in the address to { label, threads }: names that several share, then each lane.
	findThreadChoices() {
		const byName = new Map();
		const choices = new Map();
		for (const id of this.lanes.flatMap((lane) => lane.threads)) {
			const { name } = this.threads[id];
			(byName.get(name) ?? byName.set(name, []).get(name)).push(id);
		}
		for (const [name, threads] of byName)
			if (threads.length > 1 && byName.size > 1)
				choices.set(`name:${name}`, {
					label: `${name} (${threads.length} threads)`,
					threads,
				});
		for (const lane of this.lanes) choices.set(String(lane.tid), lane);
		return choices;
	}

	findReasons() {
		const { count, side, reason } = this.tallies;
		const isSeen = [];
		for (let tally = 0; tally < count; tally++)
			if (side[tally] === Side.offCpu) isSeen[reason[tally]] = true;
		return this.reasons.filter((_, id) => isSeen[id]);
	}

	nameOf(id) {
		return id === NO_FUNCTION ? "all" : this.names[id];
	}

	moduleName(id) {
		return this.modules[this.moduleOf[id]] ?? "";
	}

	// What tells a function from others of its name: "libc.so.6, inlined", "parser.py:31, Python".
	originOf(id) {
		const kind = this.kinds[id];
		const module = this.moduleName(id);
		const line = this.firstLines[id];
		if (kind === Kind.truncated) return "its callers are unknown";
		if (kind === Kind.command) return "thread";
		if (module && [module, `[${module}]`].includes(this.names[id]))
			return "code without symbols";
		const place = module.startsWith("[kernel.") ? "" : line ? `${module}:${line}` : module;
		return [place, kind !== Kind.user && KIND_NAMES[kind]].filter(Boolean).join(", ");
	}
}
