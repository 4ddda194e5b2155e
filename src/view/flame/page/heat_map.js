// Time folded into columns of a second, each running upwards. What recurs within a second, and is
// too brief for a timeline to show, lines up as a band or a slope.

const CELLS_IN_COLUMN = 50;

class HeatMap extends TimeStrip {
	#filter = new Watch();

	constructor(page) {
		super(page, byId("heat-map"));
		// A short recording has shorter columns, and one of hours has ticks that need longer ones.
		const { durationNs, tickNs } = page.profile;
		this.columnNs = Math.max(Math.min(powerOfTenBelow(durationNs / 3), 1e9), 100 * tickNs);
		this.cellNs = this.columnNs / CELLS_IN_COLUMN;
		this.columns = Math.ceil(durationNs / this.columnNs);
	}

	show() {
		this.canvas.hidden = !this.page.scene.state.showsHeat;
		super.show();
	}

	get scale() {
		return this.scaleOf({ from: 0, to: this.columns * this.columnNs });
	}

	get floor() {
		return this.canvas.clientHeight - AXIS_HEIGHT;
	}

	// Every thread either runs or waits, so of both together all cells would have the same.
	get wait() {
		const { state, event } = this.page.scene;
		return state.wait || (event.isWallClock ? "on" : "");
	}

	get cells() {
		const {
			profile,
			scene: { state, activities },
		} = this.page;
		if (this.#filter.sees(state.event, state.wait, state.thread))
			this.weighed = activities.weigh(
				tallyTest(profile, { ...state, wait: this.wait }),
				this.cellNs,
				false,
			).sums;
		return this.weighed;
	}

	cellAt({ x, y }) {
		const { scale } = this;
		const across = (x - scale.left) * scale.nsPerPixel;
		const column = clamp(Math.floor(across / this.columnNs), 0, this.columns - 1);
		const row = clamp(
			Math.floor((1 - y / this.floor) * CELLS_IN_COLUMN),
			0,
			CELLS_IN_COLUMN - 1,
		);
		return Math.min(column * CELLS_IN_COLUMN + row, this.cells.length - 1);
	}

	rangeBetween(a, b) {
		const cells = [this.cellAt(a), this.cellAt(b)];
		return {
			from: Math.min(...cells) * this.cellNs,
			to: (Math.max(...cells) + 1) * this.cellNs,
		};
	}

	click(point) {
		this.page.set({
			range: point.x < this.scale.left ? null : this.rangeBetween(point, point),
		});
	}

	describe(point) {
		const weight = amount(this.cells[this.cellAt(point)], this.page.scene.event);
		return point.x < this.scale.left
			? null
			: {
					name: interval(this.rangeBetween(point, point)),
					origin: "click or drag to choose a range",
					figures: [this.wait === "on" ? `${weight} on the CPU` : weight],
				};
	}

	draw() {
		const context = freshContext(this.canvas);
		const {
			scale,
			floor,
			page: { palette },
		} = this;
		const range = this.dragged ?? this.page.scene.state.range;
		context.imageSmoothingEnabled = this.columns > scale.right - scale.left;
		context.drawImage(this.mask(), scale.left, 0, scale.right - scale.left, floor);
		context.globalCompositeOperation = "source-in";
		context.fillStyle = palette.theme.accent;
		context.fillRect(0, 0, scale.right, floor);
		context.globalCompositeOperation = "source-over";
		if (range) this.outline(context, scale, range);
		scale.drawAxis(context, palette, floor);
		context.textAlign = "right";
		context.fillText(`+${duration(this.columnNs)}`, scale.left - 6, 7);
		context.fillText(
			this.wait === "on" ? "on the CPU" : `+${duration(this.columnNs / 2)}`,
			scale.left - 6,
			floor / 2,
		);
		context.fillText("+0", scale.left - 6, floor - 6);
	}

	// A picture with a pixel for each cell, as opaque as the cell is heavy.
	mask() {
		const { cells, columns } = this;
		const most = cells.reduce((a, b) => Math.max(a, b), 0);
		const image = new ImageData(columns, CELLS_IN_COLUMN);
		cells.forEach((weight, cell) => {
			const column = Math.floor(cell / CELLS_IN_COLUMN);
			const row = CELLS_IN_COLUMN - 1 - (cell % CELLS_IN_COLUMN);
			image.data[4 * (row * columns + column) + 3] = weight ? 30 + (225 * weight) / most : 0;
		});
		const canvas = element("canvas", { width: columns, height: CELLS_IN_COLUMN });
		canvas.getContext("2d").putImageData(image, 0, 0);
		return canvas;
	}

	// A range starts part of the way up one column, and ends part of the way up another.
	outline(context, scale, { from, to }) {
		const { columnNs, floor } = this;
		const first = Math.floor(from / columnNs);
		const last = Math.ceil(to / columnNs) - 1;
		const x = (column) => scale.x(column * columnNs);
		const y = (ns, column) => floor * (1 - (ns / columnNs - column));
		const start = y(from, first);
		const end = y(to, last);
		const corners =
			first === last
				? [
						[first, start],
						[first, end],
						[first + 1, end],
						[first + 1, start],
					]
				: [
						[first, start],
						[first, 0],
						[last, 0],
						[last, end],
						[last + 1, end],
						[last + 1, floor],
						[first + 1, floor],
						[first + 1, start],
					];
		corners.forEach(([column, top]) => context.lineTo(x(column), top));
		context.closePath();
		context.strokeStyle = this.page.palette.theme.ink;
		context.lineWidth = 1.5;
		context.stroke();
	}
}
