// All that follows from the state. Each part is worked out when it is first asked for, and again
// only when something that it rests on has changed.

// Tells whether a list of values differs from the one that it saw last.
class Watch {
	#last = null;

	sees(...values) {
		const isSame = this.#last?.every((value, at) => value === values[at]);
		this.#last = values;
		return !isSame;
	}
}

class Scene {
	state = null;
	#parts = new Map();

	constructor(profile) {
		this.profile = profile;
	}

	#part(name, restsOn, make) {
		const part =
			this.#parts.get(name) ?? this.#parts.set(name, { watch: new Watch() }).get(name);
		if (part.watch.sees(...restsOn)) part.value = make();
		return part.value;
	}

	get event() {
		return this.profile.events[this.state.event];
	}

	// The member of a Sum that the widths, and so all shares, stand for.
	get measure() {
		return this.state.byOld ? "oldWeight" : "weight";
	}

	get whole() {
		return this.selection.total[this.measure];
	}

	get range() {
		return (
			this.state.range ??
			this.#part("all time", [], () => ({ from: 0, to: this.profile.durationNs }))
		);
	}

	get activities() {
		return this.#part("activities", [], () => new Activities(this.profile));
	}

	get unsampled() {
		const { event, wait } = this.state;
		return this.#part("unsampled", [event, wait], () =>
			this.activities.longestUnsampled(this.state),
		);
	}

	get selection() {
		const { event, wait, thread, range } = this.state;
		return this.#part(
			"selection",
			[event, wait, thread, range],
			() => new Selection(this.profile, this.state),
		);
	}

	get stacks() {
		const { hidden, hiddenModules, foldsRecursion } = this.state;
		return this.#part(
			"stacks",
			[hidden, hiddenModules, foldsRecursion],
			() => new Stacks(this.profile, this.state),
		);
	}

	get functions() {
		const { selection, stacks, measure } = this;
		return this.#part("functions", [selection, stacks, measure], () =>
			selection.functions(stacks, measure),
		);
	}

	get aroundPicked() {
		const {
			selection,
			stacks,
			measure,
			state: { picked },
		} = this;
		return this.#part("around", [selection, stacks, measure, picked], () =>
			selection.around(stacks, measure, picked),
		);
	}

	get sourceOfPicked() {
		const {
			profile,
			selection,
			stacks,
			state: { picked },
		} = this;
		return this.#part("source", [selection, stacks, picked], () =>
			sourceOf(profile, selection, stacks, picked),
		);
	}

	get trees() {
		const {
			selection,
			stacks,
			measure,
			state: { byWeight, joined, view },
		} = this;
		const directions = joined === NO_FUNCTION ? [view === "inverted"] : [false, true];
		return this.#part(
			"trees",
			[selection, stacks, measure, byWeight, joined, directions[0]],
			() =>
				directions.map(
					(toCallers) =>
						new Tree({ selection, stacks, measure, byWeight, joined, toCallers }),
				),
		);
	}

	// For each function, whether the search finds it; null without a search.
	get found() {
		const text = this.state.search.trim();
		return this.#part("found", [text], () => (text ? findFunctions(this.profile, text) : null));
	}

	get layout() {
		const { profile, state, selection, stacks, found, range } = this;
		if (state.view === "time") {
			const parts = {
				selection,
				stacks,
				found,
				range,
				activities: this.activities,
				unsampled: this.unsampled,
			};
			return this.#part(
				"in time",
				[selection, stacks, found, state.step],
				() => new TimeLayout(profile, parts, state),
			);
		}
		const { trees } = this;
		const matches = this.#part(
			"matches",
			[trees, found],
			() => found && new Matches(trees, found),
		);
		return this.#part(
			"flames",
			[trees, matches, state.view, state.zoom, state.zoomsCallers, state.step],
			() => new FlameLayout(trees, matches, state),
		);
	}

	// Sums of the stacks that hold a match: in the selection, in the graph, and in its zoom.
	get matched() {
		const {
			selection,
			stacks,
			found,
			layout: { zoomed },
		} = this;
		return this.#part("matched", [selection, stacks, found, zoomed], () => {
			const holds = new Uint8Array(this.profile.stackCount);
			selection.stacks.forEach((stack) => (holds[stack] = stacks.holdsAny(stack, found)));
			const sumIn = (among) => selection.sumOfStacks(among.filter((stack) => holds[stack]));
			return {
				anywhere: sumIn(selection.stacks),
				inGraph: sumIn(zoomed?.tree.order ?? selection.stacks),
				inZoom: zoomed?.parent ? sumIn(zoomed.stacks) : null,
			};
		});
	}
}
