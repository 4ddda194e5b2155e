// What the threads did when. An activity is the kind of code that ran, or a reason to wait.

const FIRST_WAIT = KIND_NAMES.length;
const ENOUGH_FOR_MEDIAN = 5000;

const median = (numbers) => numbers.sort((a, b) => a - b)[numbers.length >> 1];

// Amounts over time: @count bins of @binNs each from @from on, each with a sum for each activity.
class Bins {
	constructor(from, binNs, count, activities = 1) {
		Object.assign(this, { from, binNs, count, activities });
		this.sums = new Float64Array(count * activities);
	}

	at(bin) {
		return this.sums.subarray(bin * this.activities, (bin + 1) * this.activities);
	}

	addAt(time, amount, activity = 0) {
		this.sums[Math.floor((time - this.from) / this.binNs) * this.activities + activity] +=
			amount;
	}

	// Gives each bin its part of the time between @start and @end.
	addSpan(start, end, activity = 0) {
		let bin = Math.max(Math.floor((start - this.from) / this.binNs), 0);
		for (let left; bin < this.count && (left = this.from + bin * this.binNs) < end; bin++)
			this.sums[bin * this.activities + activity] +=
				Math.min(end, left + this.binNs) - Math.max(start, left);
	}
}

class Activities {
	#gaps = new Map();

	constructor(profile) {
		const { kinds, functionOfSite } = profile;
		const isLanguage = (kind) => kind >= Kind.jit && kind < Kind.truncated;
		this.profile = profile;
		this.tallies = profile.tallies;
		this.count = FIRST_WAIT + profile.reasons.length;
		// The kernel if it ran, or else the innermost language: native code works on its behalf.
		this.ofStack = new Uint8Array(profile.stackCount);
		profile.eachStack((stack, sites, depth) => {
			let kind;
			do kind = kinds[functionOfSite[sites[--depth]]];
			while (depth && kind !== Kind.kernel && !isLanguage(kind));
			this.ofStack[stack] = kind === Kind.kernel || isLanguage(kind) ? kind : Kind.user;
		});
	}

	of(tally) {
		const { side, reason, stack } = this.tallies;
		return side[tally] === Side.offCpu
			? FIRST_WAIT + reason[tally]
			: this.ofStack[stack[tally]];
	}

	nameOf(activity) {
		return activity < FIRST_WAIT
			? `running: ${KIND_NAMES[activity]}`
			: `waiting: ${this.profile.reasons[activity - FIRST_WAIT].name}`;
	}

	// The weight of the tallies that pass, in bins of @binNs over the whole recording.
	weigh(passes, binNs, byActivity) {
		const { tallies, durationNs } = this.profile;
		const bins = new Bins(0, binNs, Math.ceil(durationNs / binNs), byActivity ? this.count : 1);
		for (let tally = 0; tally < tallies.count; tally++) {
			if (!passes(tally)) continue;
			const time = tallies.time[tally];
			const activity = byActivity ? this.of(tally) : 0;
			if (tallies.isSpan[tally]) bins.addSpan(time, time + tallies.weight[tally], activity);
			else bins.addAt(time, tallies.weight[tally], activity);
		}
		return bins;
	}

	// How long each activity of @chosen, the tallies of one thread, lasted in each of @count bins.
	// It ran in any gap of up to @bridged.
	cover(chosen, { from, to }, count, bridged) {
		const bins = new Bins(from, (to - from) / count, count, this.count);
		let last = -Infinity;
		this.eachStretch(chosen, (at, start, end) => {
			if (start > last && start - last <= bridged) bins.addSpan(last, start, Kind.user);
			bins.addSpan(start, (last = end), this.of(chosen[at]));
		});
		return bins;
	}

	// A thread may run between two waits without being sampled. This is for how long.
	longestUnsampled({ event, wait }) {
		const { tallies, events } = this.profile;
		if (!events[event].isWallClock || wait) return 0;
		const periods = [];
		for (let tally = 0; tally < tallies.count && periods.length < ENOUGH_FOR_MEDIAN; tally++)
			if (tallies.event[tally] === event && tallies.side[tally] === Side.onCpu)
				periods.push(tallies.weight[tally] / tallies.samples[tally]);
		return 1.5 * (median(periods) ?? 0);
	}

	// Calls @visit(position, start, end) for each of @chosen, the tallies of one thread and event.
	// A sample is an instant. It is taken to stand for the time before it: as much as it weighs, or
	// for an event that is no clock, as much as usually lies between two.
	eachStretch(chosen, visit) {
		const {
			tallies: { time, weight, isSpan, event },
			tickNs,
			events,
		} = this.profile;
		if (!chosen.length) return;
		const gap =
			events[event[chosen[0]]].unit === "nanoseconds" ? 0 : this.usualGap(event[chosen[0]]);
		for (let at = 0, last = -Infinity, first = 0, after = 0; at < chosen.length; at++) {
			const tally = chosen[at];
			if (isSpan[tally]) {
				const end = Math.max(time[tally] + weight[tally], last);
				visit(at, Math.max(time[tally], last), (last = end));
				continue;
			}
			if (at >= after)
				// The samples of one tick share it.
				for (first = at, after = at + 1; time[chosen[after]] === time[tally]; after++);
			const share = tickNs / (after - first);
			const reach = Math.max(gap || weight[tally], share);
			const end = Math.max(time[tally] + (at - first + 1) * share, last);
			visit(at, end - last < 1.5 * reach ? last : end - reach, (last = end));
		}
	}

	// The median time between two samples of the busiest threads.
	usualGap(event) {
		if (!this.#gaps.has(event)) {
			const { tallies, lanes } = this.profile;
			const gaps = [];
			for (let lane = 0; lane < lanes.length && gaps.length < ENOUGH_FOR_MEDIAN; lane++) {
				const own = lanes[lane].tallies.filter((tally) => tallies.event[tally] === event);
				for (let at = 1; at < Math.min(own.length, ENOUGH_FOR_MEDIAN); at++)
					gaps.push(tallies.time[own[at]] - tallies.time[own[at - 1]]);
			}
			this.#gaps.set(event, median(gaps) || 1);
		}
		return this.#gaps.get(event);
	}
}
