// The stacks as they are shown: without what is hidden, and perhaps with recursion folded.

class Stacks {
	constructor(profile, { hidden, hiddenModules, foldsRecursion }) {
		const { functionOfSite, names } = profile;
		const isHidden = Uint8Array.from(profile.moduleOf, (module) =>
			hiddenModules.includes(module),
		);
		hidden.forEach((id) => (isHidden[id] = 1));
		const folder = foldsRecursion && new RecursionFolder(names.length);

		// All in one array, root first, with NO_FUNCTION before and after each.
		const frames = new Int32Array(profile.frameCount + profile.stackCount + 1).fill(
			NO_FUNCTION,
		);
		const starts = new Int32Array(profile.stackCount + 1).fill(1);
		profile.eachStack((stack, sites, depth) => {
			let end = starts[stack];
			for (let at = 0; at < depth; at++)
				if (!isHidden[functionOfSite[sites[at]]]) frames[end++] = functionOfSite[sites[at]];
			if (folder) end = folder.fold(frames, starts[stack], end);
			frames[end] = NO_FUNCTION;
			starts[stack + 1] = end + 1;
		});
		this.frames = frames;
		this.starts = starts;
	}

	leafAt(stack) {
		return this.starts[stack + 1] - 2;
	}

	// The position of the outermost call of the function @id in @stack, or -1.
	find(stack, id) {
		for (let at = this.starts[stack]; this.frames[at] !== NO_FUNCTION; at++)
			if (this.frames[at] === id) return at;
		return -1;
	}

	// Whether @stack has any function for which @isWanted is set.
	holdsAny(stack, isWanted) {
		for (let at = this.starts[stack]; this.frames[at] !== NO_FUNCTION; at++)
			if (isWanted[this.frames[at]]) return true;
		return false;
	}
}

// Where a function is called again, cuts out the loop that led back to it: a;b;a;b;c becomes a;b;c.
// A loop stays if it has the stack's only call of some function, so no function's weight changes.
class RecursionFolder {
	constructor(functionCount) {
		this.calls = new Int32Array(functionCount); // In what is kept, and what is yet to come.
		this.keptAt = new Int32Array(functionCount);
	}

	// Folds in place, and gives the new end.
	fold(frames, start, end) {
		const { calls, keptAt } = this;
		let kept = start;
		for (let at = start; at < end; at++) calls[frames[at]]++;
		for (let at = start; at < end; at++) {
			const id = frames[at];
			const earlier = keptAt[id];
			const loops = earlier >= start && earlier < kept && frames[earlier] === id;
			if (loops && this.dropCalls(frames, earlier, kept)) kept = earlier;
			keptAt[id] = kept;
			frames[kept++] = id;
		}
		for (let at = start; at < kept; at++) calls[frames[at]] = 0;
		return kept;
	}

	dropCalls(frames, from, to) {
		let at = from;
		while (at < to && this.calls[frames[at]] > 1) this.calls[frames[at++]]--;
		if (at === to) return true;
		while (at > from) this.calls[frames[--at]]++;
		return false;
	}
}
