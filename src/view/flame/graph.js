// The flames. Only what is in sight is drawn, so the cost does not depend on the profile's size.

const ROW = 18, MARGIN = 8, THINNEST = 0.5, FONT = "12px system-ui, sans-serif";

class Graph {
	rows = []; // For each depth, { frame, x, width } from left to right.
	tree = null;
	zoomed = null;
	cursor = null;
	hovered = null;

	// @page gives nameOf(), colorOf(), isDimmed() and pointAt().
	constructor(page) {
		this.page = page;
		this.scroller = byId("graph");
		this.canvas = byId("flames");
		this.scroller.addEventListener("scroll", () => this.draw());
		this.canvas.addEventListener("mousemove", (event) => this.hover(this.frameAt(event), event));
		this.canvas.addEventListener("mouseleave", () => this.hover(null));
		this.canvas.addEventListener("click", (event) => this.zoom(this.frameAt(event)));
		new ResizeObserver(() => this.tree && this.layOut()).observe(this.scroller);
	}

	get hangs() {
		return this.tree.step < 0;
	}

	show(tree, keepZoom) {
		this.tree = tree;
		this.zoomed = keepZoom && this.zoomed ? tree.follow(this.zoomed) : tree.root;
		this.cursor = this.hovered = null;
		this.layOut();
	}

	zoom(frame) {
		if (!frame)
			return;
		this.zoomed = this.cursor = frame;
		this.layOut();
		this.hover(null);
	}

	layOut() {
		const width = this.scroller.clientWidth - 2 * MARGIN;
		const scale = width / this.tree.size(this.zoomed);
		this.rows = [];
		for (let frame = this.zoomed; frame; frame = frame.parent)
			this.rows[frame.depth] = [{ frame, x: MARGIN, width }];
		for (let row = this.rows.at(-1); (row = this.rowAbove(row, scale)).length;)
			this.rows.push(row);

		this.canvas.style.height = `${this.scroller.clientHeight}px`;
		this.height = Math.max(this.rows.length * ROW + 2 * MARGIN, this.scroller.clientHeight);
		byId("graph-extent").style.height = `${this.height}px`;
		// Start at the root, unless that hides most of what was zoomed into.
		const skipped = Math.max(this.zoomed.depth * ROW - this.scroller.clientHeight / 3, 0);
		this.scroller.scrollTop = this.hangs ? skipped : this.height - this.scroller.clientHeight - skipped;
		this.draw();
	}

	rowAbove(row, scale) {
		const boxes = [];
		for (let { frame, x } of row) {
			for (const child of this.tree.children(frame)) {
				const width = this.tree.size(child) * scale;
				if (width >= THINNEST)
					boxes.push({ frame: child, x, width });
				x += width;
			}
		}
		return boxes;
	}

	topOf(depth) {
		const top = this.hangs ? MARGIN + depth * ROW : this.height - MARGIN - (depth + 1) * ROW;
		return top - Math.round(this.scroller.scrollTop);
	}

	frameAt({ offsetX, offsetY }) {
		const rowsDown = Math.floor((offsetY - this.topOf(0)) / ROW);
		const row = this.rows[this.hangs ? rowsDown : -rowsDown];
		return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width)?.frame ?? null;
	}

	hover(frame, event) {
		const moved = frame !== this.hovered;
		this.hovered = frame;
		this.canvas.style.cursor = frame ? "pointer" : "";
		this.page.pointAt(frame ?? this.cursor, frame && event);
		if (moved)
			this.draw();
	}

	move(across, up) {
		const from = this.cursor ?? this.zoomed, depth = from.depth + (this.hangs ? -up : up);
		const row = (this.rows[depth] ?? []).map((box) => box.frame);
		if (across)
			this.cursor = row[row.indexOf(from) + across] ?? from;
		else if (depth < from.depth)
			this.cursor = from.parent ?? from;
		else
			this.cursor = row.filter((frame) => frame.parent === from)
				.sort((a, b) => this.tree.size(b) - this.tree.size(a))[0] ?? from;
		const top = this.topOf(this.cursor.depth);
		this.scroller.scrollTop += top - clamp(top, ROW, this.scroller.clientHeight - 2 * ROW);
		this.hover(null);
		this.draw();
	}

	draw() {
		const context = freshContext(this.canvas), bottom = this.canvas.clientHeight;
		context.font = FONT;
		context.strokeStyle = this.ink = themeColor("--ink");
		this.rows.forEach((row, depth) => {
			const top = this.topOf(depth);
			if (top > -ROW && top < bottom)
				row.forEach((box) => this.drawBox(context, box, top));
		});
	}

	drawBox(context, { frame, x, width }, top) {
		const drawn = width > 3 ? width - 1 : width, dimmed = this.page.isDimmed(frame);
		context.globalAlpha = dimmed ? 0.22 : frame.depth < this.zoomed.depth ? 0.6 : 1;
		context.fillStyle = this.page.colorOf(frame);
		context.fillRect(x, top, drawn, ROW - 1);
		context.globalAlpha = dimmed ? 0.55 : 1;
		if (width > 24) {
			context.fillStyle = dimmed ? this.ink : "#16191d";
			context.fillText(fitted(context, this.page.nameOf(frame), width - 8), x + 4, top + ROW / 2);
		}
		if (frame === this.cursor || frame === this.hovered) {
			context.globalAlpha = 1;
			context.lineWidth = frame === this.cursor ? 2 : 1;
			context.strokeRect(x + 0.5, top + 0.5, drawn - 1, ROW - 2);
		}
	}
}

function fitted(context, text, room) {
	let length = Math.min(text.length, Math.ceil(room / 3));
	for (let shown = text.slice(0, length); length > 0; shown = `${text.slice(0, length)}…`) {
		const { width } = context.measureText(shown);
		if (width <= room)
			return shown;
		length = Math.min(length - 1, Math.floor(length * room / width));
	}
	return "";
}
