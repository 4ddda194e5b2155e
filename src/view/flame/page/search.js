// What a search finds: functions, and then the frames that have them.

// For each function, whether it matches. Names are full of brackets, so @text is a pattern only if
// no name holds it as it is.
function findFunctions(profile, text) {
	const lower = text.toLowerCase();
	const found = Uint8Array.from(profile.names, (name) => name.toLowerCase().includes(lower));
	if (found.includes(1)) return found;
	try {
		const pattern = new RegExp(text, "i");
		return Uint8Array.from(profile.names, (name) => pattern.test(name));
	} catch {
		return found;
	}
}

// The outermost frames of some trees that match. They are found from the stacks, without growing
// the trees, since most lie deep in branches that are too narrow to be drawn.
class Matches {
	list = []; // { tree, stack, depth, size }, heaviest first. The stack is any that leads there.
	#depths = new Map(); // By a tree's direction, the depth of each stack's match, or 0.
	#beyond = new WeakMap();

	constructor(trees, found) {
		if (found[trees[0].root.id])
			this.list.push({ tree: trees[0], stack: 0, depth: 0, size: trees[0].root.size });
		else trees.forEach((tree) => this.#search(tree, found));
		this.list.sort((a, b) => b.size - a.size || a.stack - b.stack);
	}

	#search(tree, found) {
		const byPath = new Map();
		const depths = new Int32Array(tree.first.length);
		this.#depths.set(tree.toCallers, depths);
		for (const stack of tree.order.filter((each) => tree.sizes[each]).sort()) {
			// Two hashes of the path, which together are as wide as a number can be.
			let depth = 0;
			let low = 0;
			let high = 0;
			let id;
			do {
				id = tree.functionAt(stack, ++depth);
				low = Math.imul(low ^ (low >>> 15) ^ (id + 1), 0x9e3779b1);
				high = Math.imul(high + (high >>> 13) + id + 1, 0x85ebca6b);
			} while (id !== NO_FUNCTION && !found[id]);
			if (id === NO_FUNCTION) continue;
			const key = (high >>> 11) * 2 ** 32 + (low >>> 0);
			if (!byPath.has(key))
				this.list.push(byPath.set(key, { tree, stack, depth, size: 0 }).get(key));
			byPath.get(key).size += tree.sizes[stack];
			depths[stack] = depth;
		}
	}

	frameOf({ tree, stack, depth }) {
		return tree.root.follow(
			Array.from({ length: depth }, (_, at) => tree.functionAt(stack, at + 1)),
		);
	}

	// The position of the heaviest match that is on the way to @frame, or beyond it; or -1.
	indexAlong(frame) {
		const { path } = frame;
		return this.list.findIndex(
			({ tree, stack, depth }) =>
				!path.length ||
				(tree === frame.tree &&
					path.every((id, at) => at >= depth || id === tree.functionAt(stack, at + 1))),
		);
	}

	// How much of @frame goes on to a match.
	sizeBeyond(frame) {
		if (!this.#beyond.has(frame)) {
			const depths = this.#depths.get(frame.tree.toCallers);
			const { sizes } = frame.tree;
			this.#beyond.set(
				frame,
				frame.stacks.reduce(
					(size, stack) => (depths?.[stack] > frame.depth ? size + sizes[stack] : size),
					0,
				),
			);
		}
		return this.#beyond.get(frame);
	}
}
