// Which samples count, and what they add up to.

const LEFT_OUT = -1;

// A test of a tally by its event, its wait and its thread. The last two may be "", for any.
function tallyTest(profile, { event, wait, thread }) {
	const { tallies } = profile;
	const side = { on: Side.onCpu, off: Side.offCpu }[wait] ?? -1;
	const reason = profile.reasons.findIndex(({ name }) => name === wait);
	const isChosen = new Uint8Array(profile.threads.length);
	profile.threadChoices.get(thread)?.threads.forEach((id) => (isChosen[id] = 1));
	return (tally) =>
		tallies.event[tally] === event &&
		(side < 0 || tallies.side[tally] === side) &&
		(reason < 0 || (tallies.reason[tally] === reason && tallies.side[tally] === Side.offCpu)) &&
		(!thread || isChosen[tallies.thread[tally]] === 1);
}

class Sum {
	weight = 0;
	samples = 0;
	squares = 0;
	oldWeight = 0;
	oldSamples = 0;
	oldSquares = 0;
	offCpu = 0;
	waits = []; // The time off the CPU by reason, with holes.

	addWait(reason, weight) {
		this.offCpu += weight;
		this.waits[reason] = (this.waits[reason] ?? 0) + weight;
	}

	get mainReason() {
		return this.waits.reduce(
			(main, weight, reason) => (this.waits[main] >= weight ? main : reason),
			-1,
		);
	}
}

// The weight of each tally and each stack under the state's event, wait, thread and range.
class Selection {
	constructor(profile, state) {
		this.profile = profile;
		this.ofTally = new Float64Array(profile.tallies.count).fill(LEFT_OUT);
		this.tallies = profile.tallies;
		const byStack = () => new Float64Array(profile.stackCount);
		[this.weight, this.samples, this.squares] = [byStack(), byStack(), byStack()];
		[this.oldWeight, this.oldSamples, this.oldSquares] = [byStack(), byStack(), byStack()];
		this.waits = new Array(profile.stackCount).fill(null); // As in a Sum.
		this.addTallies(tallyTest(profile, state), state.range ?? { from: 0, to: Infinity });
		this.stacks = new Int32Array(profile.stackCount)
			.map((_, stack) => stack)
			.filter((stack) => this.weight[stack] || this.samples[stack] || this.oldWeight[stack]);
		this.total = this.sumOfStacks(this.stacks);
	}

	addTallies(passes, { from, to }) {
		const { tallies } = this;
		for (let tally = 0; tally < tallies.count && tallies.time[tally] < to; tally++) {
			const start = tallies.time[tally];
			const isSpan = tallies.isSpan[tally];
			const end = isSpan ? start + tallies.weight[tally] : start + 1;
			if (end <= from || !passes(tally)) continue;
			const overlap = Math.min(end, to) - Math.max(start, from);
			this.addTally(tally, isSpan ? overlap : tallies.weight[tally]);
		}
	}

	addTally(tally, weight) {
		const { tallies } = this;
		const stack = tallies.stack[tally];
		if (tallies.side[tally] === Side.old) {
			this.oldWeight[stack] += weight;
			this.oldSamples[stack] += tallies.samples[tally];
			this.oldSquares[stack] += tallies.rootOfSquares[tally] ** 2;
			return;
		}
		this.ofTally[tally] = weight;
		this.weight[stack] += weight;
		this.samples[stack] += tallies.samples[tally];
		this.squares[stack] += tallies.rootOfSquares[tally] ** 2;
		if (tallies.side[tally] === Side.offCpu) {
			const waits = (this.waits[stack] ??= []);
			const reason = tallies.reason[tally];
			waits[reason] = (waits[reason] ?? 0) + weight;
		}
	}

	addStack(sum, stack) {
		sum.weight += this.weight[stack];
		sum.samples += this.samples[stack];
		sum.squares += this.squares[stack];
		sum.oldWeight += this.oldWeight[stack];
		sum.oldSamples += this.oldSamples[stack];
		sum.oldSquares += this.oldSquares[stack];
		this.waits[stack]?.forEach((weight, reason) => sum.addWait(reason, weight));
	}

	sumOfStacks(stacks) {
		const sum = new Sum();
		for (const stack of stacks) this.addStack(sum, stack);
		return sum;
	}

	sumOfTallies(chosen) {
		const { tallies } = this;
		const sum = new Sum();
		for (const tally of chosen) {
			sum.weight += this.ofTally[tally];
			sum.samples += tallies.samples[tally];
			if (tallies.side[tally] === Side.offCpu)
				sum.addWait(tallies.reason[tally], this.ofTally[tally]);
		}
		return sum;
	}

	// { id, self, total } for each function, by @measure. A recursive one counts once for each stack.
	functions(stacks, measure) {
		const { frames, starts } = stacks;
		const { names, kinds } = this.profile;
		const sizes = this[measure];
		const selves = new Map();
		const totals = new Float64Array(names.length);
		const lastStack = new Int32Array(names.length).fill(-1);
		const nothing = new Sum();
		for (const stack of this.stacks) {
			const leaf = frames[stacks.leafAt(stack)];
			for (let at = starts[stack], id; (id = frames[at]) !== NO_FUNCTION; at++) {
				if (lastStack[id] !== stack) totals[id] += sizes[stack];
				lastStack[id] = stack;
			}
			this.addStack(selves.get(leaf) ?? selves.set(leaf, new Sum()).get(leaf), stack);
		}
		return [...names.keys()]
			.filter((id) => lastStack[id] >= 0 && kinds[id] !== Kind.command)
			.map((id) => ({ id, self: selves.get(id) ?? nothing, total: totals[id] }));
	}

	// What is known of the function @id: two Sums, and [id, size] for each of its neighbours.
	around(stacks, measure, id) {
		const { frames, starts } = stacks;
		const self = new Sum();
		const total = new Sum();
		const callers = new Map();
		const callees = new Map();
		const count = (neighbours, neighbour, stack) => {
			const known = neighbours.get(neighbour) ?? { size: 0, stack: -1 };
			if (neighbour !== NO_FUNCTION && known.stack !== stack && this[measure][stack])
				neighbours.set(neighbour, { size: known.size + this[measure][stack], stack });
		};
		for (const stack of this.stacks) {
			const first = stacks.find(stack, id);
			if (first < 0) continue;
			this.addStack(total, stack);
			if (frames[stacks.leafAt(stack)] === id) this.addStack(self, stack);
			for (let at = first; at < starts[stack + 1]; at++) {
				if (frames[at] === id) {
					count(callers, frames[at - 1], stack);
					count(callees, frames[at + 1], stack);
				}
			}
		}
		const ranked = (neighbours) =>
			[...neighbours]
				.map(([each, { size }]) => [each, size])
				.sort((a, b) => b[1] - a[1] || a[0] - b[0]);
		return { self, total, callers: ranked(callers), callees: ranked(callees) };
	}

	// The same test as change_between() in profile/group/compare.c.
	isSignificant(sum) {
		const { weight, samples, oldWeight, oldSamples } = this.total;
		if (this.profile.events[this.profile.firstEvent].countsBlocks)
			return isHeapChange(sum, this.profile.noiseSigmas);
		if (!samples || !oldSamples) return true;
		const variance = (part, count, usual) => (count ? (part * part) / count : usual * usual);
		const noise =
			this.profile.noiseSigmas *
			Math.sqrt(
				Math.max(sum.squares, variance(sum.weight, sum.samples, weight / samples)) +
					Math.max(
						sum.oldSquares,
						variance(sum.oldWeight, sum.oldSamples, oldWeight / oldSamples),
					),
			);
		return Math.abs(sum.weight - sum.oldWeight) > noise;
	}
}
