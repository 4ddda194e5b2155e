// Places the calls in time order: a layout, as flame_layout.js describes. Each thread hangs from
// its name, and threads that follow one another share their rows.

// The samples in a row that have one function at one depth. They may be several calls.
class Call {
	#sum = null;

	constructor(thread, id, depth, first, after) {
		Object.assign(this, { thread, id, depth, first, after });
	}

	get tallies() {
		return this.thread.chosen.slice(this.first, this.after);
	}

	// A thread's name comes with its id.
	get label() {
		const {
			lane,
			selection: { profile },
		} = this.thread;
		return profile.kinds[this.id] === Kind.command
			? `${profile.names[this.id]} ${lane.tid}`
			: null;
	}

	get sum() {
		return (this.#sum ??= this.thread.selection.sumOfTallies(this.tallies));
	}

	// The least range that holds all of its samples.
	get range() {
		const {
			chosen,
			selection: {
				profile: { tallies, tickNs },
			},
			range,
		} = this.thread;
		const last = chosen[this.after - 1];
		const end = tallies.time[last] + (tallies.isSpan[last] ? tallies.weight[last] : tickNs);
		return {
			from: Math.max(
				Math.floor(tallies.time[chosen[this.first]] / tickNs) * tickNs,
				range.from,
			),
			to: Math.min(Math.ceil(end / tickNs) * tickNs, range.to),
		};
	}
}

// The boxes of one lane, by depth.
class ThreadInTime {
	rows = [];
	#open = []; // For each depth: the function, and the position and time at which it began.
	#openAt = [];
	#openTime = [];

	constructor(lane, { selection, stacks, activities, unsampled, found, range }) {
		Object.assign(this, { lane, selection, found, range });
		this.chosen = lane.tallies.filter((tally) => selection.ofTally[tally] !== LEFT_OUT);
		const { frames, starts } = stacks;
		const stackOf = selection.profile.tallies.stack;
		const unseen = Math.max((range.to - range.from) * THINNEST, unsampled);
		let depth = 0;
		let lastEnd = 0;
		activities.eachStretch(this.chosen, (at, start, end) => {
			const first = starts[stackOf[this.chosen[at]]];
			let shared = 0;
			while (
				start - lastEnd <= unseen &&
				shared < depth &&
				this.#open[shared] === frames[first + shared]
			)
				shared++;
			this.#close(shared, depth, at, lastEnd);
			for (depth = shared; frames[first + depth] !== NO_FUNCTION; depth++) {
				this.#open[depth] = frames[first + depth];
				this.#openAt[depth] = at;
				this.#openTime[depth] = Math.max(start, range.from);
			}
			lastEnd = Math.min(end, range.to);
		});
		this.#close(0, depth, this.chosen.length, lastEnd);
	}

	// A thread, or a match, is drawn however brief it is, unless that spot has a box already.
	#close(fromDepth, toDepth, after, end) {
		const { from, to } = this.range;
		for (let depth = fromDepth; depth < toDepth; depth++) {
			const id = this.#open[depth];
			const width = (end - this.#openTime[depth]) / (to - from);
			if (width < THINNEST && depth && !this.found?.[id]) continue;
			const x = (this.#openTime[depth] - from) / (to - from);
			const row = (this.rows[depth] ??= []);
			if (width >= THINNEST || !(x < row.at(-1)?.x + THINNEST))
				row.push({
					frame: new Call(this, id, depth, this.#openAt[depth], after),
					x,
					width: Math.max(width, THINNEST),
					isContext: false,
				});
		}
	}
}

class TimeLayout {
	gravity = 0;
	rootRow = 0;
	targetAt = 0.3;

	// @parts are { selection, stacks, activities, unsampled, found, range }.
	constructor(profile, parts, state) {
		this.profile = profile;
		this.range = parts.range;
		const threads = profile.lanes
			.map((lane) => new ThreadInTime(lane, parts))
			.filter(({ rows }) => rows.length);
		this.rows = bandsOf(threads).flatMap((band, at) => (at ? [[], ...band.rows] : band.rows));

		const matches = this.rows
			.flat()
			.filter(({ frame }) => parts.found?.[frame.id])
			.sort((a, b) => a.x - b.x);
		this.matchCount = matches.length;
		this.step = Math.min(state.step ?? 0, matches.length);
		this.target = matches[Math.max(this.step - 1, 0)]?.frame ?? null;
	}

	zoomInto(call) {
		return { range: call.range, step: 0 };
	}

	zoomOut() {
		const { from, to } = this.range;
		const { durationNs } = this.profile;
		const length = to - from;
		return length < durationNs ? { range: { from: from - length, to: to + length } } : null;
	}

	remarksOn(call) {
		return [`${interval(call.range)} in ${call.thread.lane.label}`];
	}

	leadsToMatch() {
		return 0;
	}
}

// Joins the rows of threads that never overlap. The band that ran most comes first.
function bandsOf(threads) {
	const bands = [];
	for (const { rows, lane } of threads) {
		const slices = rows[0].map(sliceOf);
		const hasRoom = ({ isTaken }) =>
			slices.every((slice) => !isTaken.subarray(...slice).includes(1));
		let band = bands.find(hasRoom);
		if (!band)
			bands.push((band = { rows: [], running: 0, isTaken: new Uint8Array(SLICES + 1) }));
		slices.forEach((slice) => band.isTaken.fill(1, ...slice));
		band.running += lane.running;
		for (let depth = 0; depth < rows.length; depth++)
			(band.rows[depth] ??= []).push(...(rows[depth] ?? []));
	}
	bands.forEach(({ rows }) => rows.forEach((boxes) => boxes.sort((a, b) => a.x - b.x)));
	return bands.sort((a, b) => b.running - a.running);
}

// [first, after] among the thinnest slices of the graph. Boxes that only touch have none in common.
function sliceOf({ x, width }) {
	const first = Math.round(x * SLICES);
	return [first, Math.max(Math.round((x + width) * SLICES), first + 1)];
}
