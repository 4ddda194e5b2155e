// Places the frames of a flame graph. A layout, this one or the one in time order, has:
//
//   rows                 From top to bottom, each with its boxes from left to right. A box is
//                        { frame, x, width, isContext } in a graph that is 1 wide, and a frame has
//                        an .id, a .sum and perhaps a .label.
//   gravity              Where the rows lie if they leave room: 0 at the top, 1 at the bottom.
//   rootRow              The row that stays in place when nothing but the weights changes.
//   target, targetAt     The frame to bring into sight, or null; and how far down.
//   step, matchCount     Which of the search's matches that is, from 1; or 0.
//   range                The time that runs across, if any does.
//   zoomInto(frame)      The changes of state for that.
//   zoomOut()            The same, or null at the widest.
//   remarksOn(frame)     More figures for the status line.
//   leadsToMatch(frame)  The part of its width that does.

const SLICES = 3000; // Of the graph's width: more than a screen has pixels.
const THINNEST = 1 / SLICES;
const WIDE_ENOUGH = 0.01; // For a match to be seen without a zoom.

class FlameLayout {
	// There is one tree, or for a joined function two that grow apart: its callees and its callers.
	constructor(trees, matches, state) {
		this.matches = matches;
		this.matchCount = matches?.list.length ?? 0;
		this.aim((trees[Number(state.zoomsCallers)] ?? trees[0]).follow(state.zoom), state.step);

		const { tree } = this.zoomed;
		const [first, second] = trees.map((each) =>
			each === tree
				? rowsOf(this.zoomed)
				: rowsOf(
						(this.zoomed.parent ? new Tree(each.shape, this.zoomed.stacks) : each).root,
					),
		);
		const isInverted = state.view === "inverted";
		const [above, below] = isInverted ? [second, first] : [first, second];
		this.rootRow = above ? above.length - 1 : 0;
		const root = { frame: tree.root, x: 0, width: 1, isContext: this.zoomed.depth > 0 };
		this.rows = [...(above?.slice(1).reverse() ?? []), [root], ...(below?.slice(1) ?? [])];
		this.gravity = second ? 0.5 : isInverted ? 0 : 1;
		const growsUp = (this.target.tree === trees[0]) !== isInverted;
		this.targetAt = second && !this.target.parent ? 0.5 : growsUp ? 0.67 : 0.3;
		if (!tree.root.size) this.rows = [];
	}

	// A search goes to its heaviest match by itself, unless one can be seen from where the zoom is.
	aim(zoomed, step) {
		const { matches, matchCount } = this;
		this.zoomed = this.target = zoomed;
		this.step = Math.min(step ?? 0, matchCount);
		if (step === null && matchCount) {
			const nearest = matches.indexAlong(zoomed);
			const match = matches.list[nearest];
			if (!match || match.size < zoomed.size * WIDE_ENOUGH)
				this.step = Math.max(nearest, 0) + 1;
			else if (match.depth > zoomed.depth) this.target = matches.frameOf(match);
		}
		if (this.step) this.zoomed = this.target = matches.frameOf(matches.list[this.step - 1]);
	}

	zoomInto(frame) {
		const { joined, toCallers } = frame.tree;
		return {
			zoom: frame.path,
			zoomsCallers: joined !== NO_FUNCTION && toCallers && frame.depth > 0,
			step: 0,
		};
	}

	zoomOut() {
		return this.zoomed.parent && this.zoomInto(this.zoomed.parent);
	}

	remarksOn(frame) {
		const { zoomed } = this;
		const isInZoom = zoomed.parent && frame.tree === zoomed.tree && frame.depth > zoomed.depth;
		return isInZoom ? [`${percent(frame.size, zoomed.size)} of the zoomed frame`] : [];
	}

	leadsToMatch(frame) {
		return this.matches.sizeBeyond(frame) / frame.size;
	}
}

// By depth, with @zoomed as wide as the graph.
function rowsOf(zoomed) {
	const rows = [];
	for (let frame = zoomed; frame; frame = frame.parent)
		rows[frame.depth] = [{ frame, x: 0, width: 1, isContext: frame !== zoomed }];
	for (;;) {
		const next = [];
		for (let { frame, x } of rows.at(-1)) {
			for (const child of frame.children) {
				const width = child.size / zoomed.size;
				if (width >= THINNEST) next.push({ frame: child, x, width, isContext: false });
				x += width;
			}
		}
		if (!next.length) return rows;
		rows.push(next);
	}
}
