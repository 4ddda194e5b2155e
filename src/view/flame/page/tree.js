// A call tree that grows only where it is wide enough to be seen. A frame owns a run of the
// stacks, and expanding it sorts that run by the next function, so the runs nest.

class Frame {
	size = 0;
	from = 0; // Its stacks are tree.order[from] up to tree.order[to].
	to = 0;
	#sum = null;
	#children = null;

	constructor(tree, id, parent) {
		this.tree = tree;
		this.id = id;
		this.parent = parent;
		this.depth = parent ? parent.depth + 1 : 0;
	}

	get stacks() {
		return this.tree.order.subarray(this.from, this.to);
	}

	get sum() {
		const { parent } = this;
		if (parent && parent.#sum && parent.to - parent.from === this.to - this.from)
			this.#sum = parent.#sum;
		return (this.#sum ??= this.tree.selection.sumOfStacks(this.stacks));
	}

	get children() {
		return (this.#children ??= this.tree.split(this));
	}

	// The functions that lead here from the root.
	get path() {
		const path = [];
		for (let frame = this; frame.parent; frame = frame.parent) path.push(frame.id);
		return path.reverse();
	}

	// The descendant that lies as far as possible along @path.
	follow(path) {
		let frame = this;
		for (const id of path) {
			const child = frame.children.find((each) => each.id === id);
			if (!child) break;
			frame = child;
		}
		return frame;
	}
}

class Tree {
	// @shape is { selection, stacks, measure, byWeight, joined, toCallers }. The root is the function
	// @joined, or else all. Of the selection's stacks it takes those @among them.
	constructor(shape, among = shape.selection.stacks) {
		const { selection, stacks, joined, toCallers } = Object.assign(this, shape, { shape });
		this.step = toCallers ? -1 : 1;
		this.sizes = selection[shape.measure];
		this.first = new Int32Array(selection.profile.stackCount); // Of the frame after the root.
		this.order = among.filter((stack) => {
			if (joined === NO_FUNCTION) {
				this.first[stack] = toCallers ? stacks.leafAt(stack) : stacks.starts[stack];
				return true;
			}
			const at = stacks.find(stack, joined);
			this.first[stack] = at + this.step;
			return at >= 0;
		});
		this.root = new Frame(this, joined, null);
		this.root.to = this.order.length;
		this.root.size = this.order.reduce((size, stack) => size + this.sizes[stack], 0);
	}

	// The function that @stack has @depth frames from the root, for a depth from 1.
	functionAt(stack, depth) {
		return this.stacks.frames[this.first[stack] + (depth - 1) * this.step];
	}

	split(frame) {
		const { first, sizes } = this;
		const { frames } = this.stacks;
		const shift = frame.depth * this.step;
		const stacks = frame.stacks.slice();
		const byId = new Map();
		const owners = new Array(stacks.length);
		// The stacks start out sorted, so the next one often has the same child.
		for (let at = 0, child = null; at < stacks.length; at++) {
			const id = frames[first[stacks[at]] + shift];
			if (child?.id !== id && !(child = byId.get(id)))
				byId.set(id, (child = new Frame(this, id, frame)));
			child.size += sizes[stacks[at]];
			child.to++;
			owners[at] = child;
		}
		let next = frame.from;
		for (const child of byId.values()) {
			child.from = next;
			next += child.to;
			child.to = child.from;
		}
		for (let at = 0; at < stacks.length; at++) this.order[owners[at].to++] = stacks[at];

		// Ids are in the order of the names.
		return [...byId.values()]
			.filter((child) => child.id !== NO_FUNCTION && child.size > 0)
			.sort((a, b) => (this.byWeight && b.size - a.size) || a.id - b.id);
	}

	// As root.follow(), but a path that starts with a thread's name may go through another thread.
	follow(path) {
		const isThread = (id) => this.selection.profile.kinds[id] === Kind.command;
		const found = this.root.follow(path);
		if (found.parent || !isThread(path[0]) || path.length < 2) return found;
		return this.root.children
			.filter(({ id }) => isThread(id))
			.map((thread) => thread.follow(path.slice(1)))
			.reduce(
				(best, each) =>
					(each.depth - best.depth || each.size - best.size) > 0 ? each : best,
				found,
			);
	}
}
