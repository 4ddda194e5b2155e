// Draws the scene's layout, as far as it is in sight, and lets the pointer and the keys move in it.

const ROW = 18;
const LABEL_INK = "#16191d";

class Graph {
	layout = null;
	cursor = null; // { box, row }, as is any place in the graph.
	#aim = new Watch();
	#extent = new Watch();

	constructor(page) {
		this.page = page;
		this.scroller = byId("graph");
		this.canvas = byId("flames");
		this.scroller.addEventListener("scroll", () => this.draw());
		this.scroller.addEventListener("focus", () => this.#showCursor());
		this.scroller.addEventListener("blur", () => page.status.rest(null));
		this.canvas.addEventListener("mousemove", (event) => this.#hover(event));
		this.canvas.addEventListener("mouseleave", () => this.#hover(null));
		// The first click of two has moved another frame under the pointer.
		this.canvas.addEventListener(
			"click",
			(event) => event.detail < 2 && this.#enter(this.placeAt(event)),
		);
		new ResizeObserver(() => this.layout && this.show(page.scene)).observe(this.scroller);
	}

	show({ layout, state }) {
		const hasMoved = this.#aim.sees(
			state.view,
			state.joined,
			state.zoom,
			state.zoomsCallers,
			layout.step,
			layout.matchCount && state.search,
			state.view === "time" && state.range,
		);
		const kept = this.cursor?.box.frame;
		const wasEmpty = !this.layout?.rows.length;
		if (this.#extent.sees(layout, this.scroller.clientHeight) || hasMoved)
			this.#fit(layout, hasMoved || wasEmpty);
		this.cursor =
			(!hasMoved && this.#placeOf(kept)) ||
			this.#placeOf(layout.target) ||
			(layout.rows.length
				? { box: layout.rows[layout.rootRow][0], row: layout.rootRow }
				: null);
		this.#showCursor();
		this.draw();
	}

	// Sizes the canvas and what scrolls under it. The root stays where it is, unless @aims.
	#fit(layout, aims) {
		const { clientHeight } = this.scroller;
		const rootWas =
			this.layout &&
			this.topOf(this.layout.rootRow) - layout.gravity * this.canvas.clientHeight;
		const above = MARGIN + (layout.range ? AXIS_HEIGHT : 0);
		const needed = above + layout.rows.length * ROW + MARGIN;
		this.layout = layout;
		this.top = above + Math.round(Math.max(clientHeight - needed, 0) * layout.gravity);
		this.canvas.style.height = `${clientHeight}px`;
		byId("graph-extent").style.height = `${Math.max(needed, clientHeight)}px`;
		if (aims) this.#scrollToTarget();
		else
			this.scroller.scrollTop =
				this.top + layout.rootRow * ROW - rootWas - layout.gravity * clientHeight;
	}

	// Starts from the root, if that leaves the target well in sight.
	#scrollToTarget() {
		const { rootRow, target, targetAt, gravity } = this.layout;
		const { clientHeight } = this.scroller;
		const scrollFor = (row, at) => this.top + (row + 0.5) * ROW - at * clientHeight;
		const forRoot = scrollFor(rootRow, gravity) + (gravity - 0.5) * 4 * ROW;
		const row = this.#placeOf(target)?.row ?? rootRow;
		const forTarget = scrollFor(row, targetAt);
		this.scroller.scrollTop =
			row < rootRow
				? Math.min(forRoot, forTarget)
				: row > rootRow
					? Math.max(forRoot, forTarget)
					: forRoot;
	}

	get width() {
		return this.canvas.clientWidth - 2 * MARGIN;
	}

	topOf(row) {
		return this.top + row * ROW - Math.round(this.scroller.scrollTop);
	}

	#placeOf(frame) {
		for (const [row, boxes] of frame ? this.layout.rows.entries() : []) {
			const box = boxes.find((each) => each.frame === frame);
			if (box) return { box, row };
		}
		return null;
	}

	placeAt(event) {
		const { x, y } = pointIn(this.canvas, event);
		const row = Math.floor((y - this.topOf(0)) / ROW);
		const across = (x - MARGIN) / this.width;
		const box = this.layout.rows[row]?.find(
			(each) => across >= each.x && across < each.x + each.width,
		);
		return box && !(this.layout.range && y < AXIS_HEIGHT) ? { box, row } : null;
	}

	#outline(id, place) {
		byId(id).hidden = !place;
		if (place)
			Object.assign(byId(id).style, {
				left: `${MARGIN + place.box.x * this.width}px`,
				width: `${Math.max(place.box.width * this.width - 1, 2)}px`,
				top: `${this.top + place.row * ROW}px`,
			});
	}

	#hover(event) {
		const place = event && this.placeAt(event);
		this.canvas.style.cursor = place ? "pointer" : "";
		this.#outline("hovered", place);
		this.page.status.hover(place && describeFrame(this.page.scene, place.box.frame), event);
	}

	#showCursor() {
		this.#outline("cursor", this.cursor);
		if (document.activeElement === this.scroller)
			this.page.status.rest(
				this.cursor && describeFrame(this.page.scene, this.cursor.box.frame),
			);
	}

	#enter(place) {
		if (!place) return;
		const { frame } = place.box;
		const isFunction = this.page.profile.kinds[frame.id] < Kind.truncated;
		this.cursor = place;
		this.page.set({
			...this.layout.zoomInto(frame),
			...picking(isFunction ? frame.id : NO_FUNCTION),
		});
	}

	zoomIn() {
		this.#enter(this.cursor);
	}

	zoomOut() {
		this.page.set(this.layout.zoomOut() ?? {});
	}

	// Moves the cursor to its neighbour, or up or down to the widest box that it touches.
	move(across, down) {
		this.scroller.focus();
		this.#hover(null);
		if (!this.cursor) return;
		const { box: from } = this.cursor;
		const { rows } = this.layout;
		let row = this.cursor.row + down;
		if (rows[row]?.length === 0) row += down;
		const boxes = (rows[row] ?? []).filter(
			(box) => box === from || box.width * this.width >= 1,
		);
		const overlap = ({ x, width }) =>
			Math.min(x + width, from.x + from.width) - Math.max(x, from.x);
		// In a flame graph only a caller or a callee lies above or below; in time order, anything.
		const touching = boxes.filter((box) => overlap(box) > THINNEST / 2 || this.layout.range);
		const box = across ? boxes[boxes.indexOf(from) + across] : heaviest(touching, overlap);
		if (box) this.cursor = { box, row };
		const top = this.topOf(this.cursor.row);
		this.scroller.scrollTop += top - clamp(top, 2 * ROW, this.scroller.clientHeight - 2 * ROW);
		this.#showCursor();
	}

	draw() {
		const context = freshContext(this.canvas);
		const {
			layout,
			width,
			page: { palette, status },
		} = this;
		const first = Math.max(Math.floor(-this.topOf(0) / ROW), 0);
		const rows = layout.rows.slice(
			first,
			first + Math.ceil(this.canvas.clientHeight / ROW) + 1,
		);
		rows.forEach((boxes, at) => {
			const top = this.topOf(first + at);
			boxes.forEach((box) =>
				this.#drawBox(context, box, MARGIN + box.x * width, box.width * width, top),
			);
		});
		if (layout.range) {
			context.fillStyle = palette.theme.paper;
			context.fillRect(0, 0, this.canvas.clientWidth, AXIS_HEIGHT);
			new TimeScale(layout.range, MARGIN, MARGIN + width).drawAxis(context, palette, 0);
		}
		// Another frame may have come under a pointer that has not moved.
		if (status.pointer?.target === this.canvas) this.#hover(status.pointer);
		else this.#outline("hovered", null);
	}

	#drawBox(context, { frame, isContext }, x, width, top) {
		const { scene, palette, profile } = this.page;
		const { found } = scene;
		const isFound = found?.[frame.id];
		const isDimmed = found && !isFound && this.layout.matchCount;
		const drawn = width > 3 ? width - 1 : isFound ? Math.max(width, 1) : width;
		context.globalAlpha = isDimmed ? 0.25 : isContext ? 0.7 : 1;
		context.fillStyle = palette.ofFrame(frame, scene);
		context.fillRect(x, top, drawn, ROW - 1);
		context.globalAlpha = 1;
		const leading = isDimmed && !isContext && width > 3 ? this.layout.leadsToMatch(frame) : 0;
		if (leading) {
			context.fillStyle = palette.theme.accent;
			context.fillRect(x, top + ROW - 3, Math.max(leading * drawn, 1), 2);
		}
		if (width > 24) {
			context.fillStyle = isDimmed ? palette.theme.faint : LABEL_INK;
			context.fillText(
				fitted(context, frame.label ?? profile.nameOf(frame.id), width - 8),
				x + 4,
				top + ROW / 2,
			);
		}
		if (frame.id === scene.state.picked && frame.id !== NO_FUNCTION) {
			context.strokeStyle = palette.theme.ink;
			context.lineWidth = 1.5;
			context.strokeRect(x + 0.5, top + 0.75, Math.max(drawn - 1, 0), ROW - 2.5);
		}
	}
}
