// The weight over the whole recording, on which to choose a range.

const MOST_BARS = 400;

// What the strips of the timeline share: dragging to choose a range, and the keys that move it.
// A strip has rangeBetween(a, b), click(point), describe(point) and draw().
class TimeStrip {
	dragged = null;

	constructor(page, canvas, focused = canvas) {
		this.page = page;
		this.canvas = canvas;
		const drag = (range) => {
			this.dragged = range;
			this.draw();
		};
		watchDrags(canvas, {
			drag: (a, b, isDone) => {
				drag(isDone ? null : this.rangeBetween(a, b));
				if (isDone) page.set({ range: this.rangeBetween(a, b) });
			},
			click: (point) => this.click(point),
			cancel: () => drag(null),
		});
		canvas.addEventListener("mousemove", (event) => this.hover(event));
		canvas.addEventListener("mouseleave", () => page.status.hover(null));
		focused.addEventListener("keydown", (event) => handleKey(event, this.keys(event)));
		new ResizeObserver(() => page.scene.state && this.show()).observe(focused);
	}

	show() {
		if (!this.canvas.clientWidth) return;
		this.draw();
		if (this.page.status.pointer?.target === this.canvas) this.hover(this.page.status.pointer);
	}

	hover(event) {
		const subject = this.dragged
			? {
					name: interval(this.dragged),
					figures: [duration(this.dragged.to - this.dragged.from)],
				}
			: this.describe(pointIn(this.canvas, event));
		this.page.status.hover(subject, event);
	}

	keys({ shiftKey }) {
		return {
			ArrowLeft: () => this.#nudge(-1, shiftKey),
			ArrowRight: () => this.#nudge(1, shiftKey),
		};
	}

	// Moves the range, or @onlyItsEnd, by a twentieth of the recording or less.
	#nudge(direction, onlyItsEnd) {
		const {
			profile: { durationNs, tickNs },
			scene: {
				state: { range },
			},
		} = this.page;
		const ticks = (ns) => Math.max(Math.floor(ns / tickNs), 1) * tickNs;
		const grain = powerOfTenBelow(durationNs / 20);
		const stride = ticks(Math.round(durationNs / 20 / grain) * grain);
		if (!range) return this.page.set({ range: { from: 0, to: stride } }, "nudge");
		const { from, to } = range;
		const length = to - from;
		const step =
			onlyItsEnd && direction < 0 && length <= stride
				? ticks(length / 2)
				: Math.min(stride, length);
		const shift = clamp(
			direction * step,
			onlyItsEnd ? tickNs - length : -from,
			durationNs - to,
		);
		this.page.set(
			{ range: { from: onlyItsEnd ? from : from + shift, to: to + shift } },
			"nudge",
		);
	}

	// Where time runs, to the right of the lanes' names.
	scaleOf(range) {
		const width = byId("timeline").clientWidth;
		return new TimeScale(
			range,
			Math.round(clamp(width / 8, 84, 170)),
			width - MARGIN - this.page.scrollbarWidth,
		);
	}

	// Stacks the activities of a bin on @floor, each @pixelsPerUnit times its sum high.
	drawStack(context, sums, left, right, floor, pixelsPerUnit) {
		sums.forEach((sum, activity) => {
			if (!sum) return;
			context.fillStyle = this.page.palette.ofActivity(activity);
			context.fillRect(
				left,
				(floor -= sum * pixelsPerUnit),
				right - left,
				sum * pixelsPerUnit,
			);
		});
	}

	// Pales what lies outside the range.
	drawRange(context, scale, range, height) {
		const { theme } = this.page.palette;
		const left = Math.round(scale.x(range.from));
		const right = Math.round(scale.x(range.to));
		context.globalAlpha = 0.7;
		context.fillStyle = theme.paper;
		context.fillRect(scale.left, 0, left - scale.left, height);
		context.fillRect(right, 0, scale.right - right, height);
		context.globalAlpha = 1;
		context.strokeStyle = theme.accent;
		context.strokeRect(left - 0.5, 0.5, right - left + 1, height - 1);
	}

	// "running: user 80%" and so on, for the heaviest of a bin's activities.
	sharesOf(sums) {
		const whole = sums.reduce((a, b) => a + b);
		const { activities } = this.page.scene;
		return [...sums.keys()]
			.filter((activity) => sums[activity])
			.sort((a, b) => sums[b] - sums[a])
			.slice(0, 3)
			.map(
				(activity) =>
					`${activities.nameOf(activity)} ${Math.round((100 * sums[activity]) / whole)}%`,
			);
	}
}

class Overview extends TimeStrip {
	#filter = new Watch();

	constructor(page) {
		super(page, byId("overview"));
	}

	get scale() {
		return this.scaleOf({ from: 0, to: this.page.profile.durationNs });
	}

	get bins() {
		const { profile, scene } = this.page;
		const { state } = scene;
		if (this.#filter.sees(state.event, state.wait, state.thread)) {
			// With too few samples in a bar, the bars would show only their rhythm.
			const count = clamp(
				profile.tallies.count / 10,
				scene.event.isWallClock ? 100 : 20,
				MOST_BARS,
			);
			const binNs = Math.ceil(profile.tickCount / count) * profile.tickNs;
			this.weighed = scene.activities.weigh(tallyTest(profile, state), binNs, true);
		}
		return this.weighed;
	}

	rangeBetween(a, b) {
		return this.scale.rangeBetween(a, b);
	}

	click() {
		this.page.set({ range: null });
	}

	describe({ x }) {
		const { bins, scale } = this;
		const bin = Math.min(Math.floor(scale.timeAt(x) / bins.binNs), bins.count - 1);
		const weight = bins.at(bin).reduce((a, b) => a + b);
		const from = bin * bins.binNs;
		return x < scale.left
			? null
			: {
					name: `${duration(from)} – ${duration(from + bins.binNs)}`,
					origin: "drag to choose a range",
					figures: [
						amount(weight, this.page.scene.event),
						...this.sharesOf(bins.at(bin)),
					],
				};
	}

	draw() {
		const context = freshContext(this.canvas);
		const { scale } = this;
		const floor = this.canvas.clientHeight - AXIS_HEIGHT;
		const range = this.dragged ?? this.page.scene.state.range;
		this.drawBars(context, scale, floor);
		if (range) this.drawRange(context, scale, range, floor);
		scale.drawAxis(context, this.page.palette, floor);
	}

	drawBars(context, scale, floor) {
		const { bins } = this;
		const edge = (bin) => Math.round(Math.min(scale.x(bin * bins.binNs), scale.right));
		const heights = Array.from({ length: bins.count }, (_, bin) =>
			bins.at(bin).reduce((a, b) => a + b),
		);
		const pixelsPerUnit = (floor - 2) / (Math.max(...heights) || 1);
		for (let bin = 0; bin < bins.count; bin++)
			this.drawStack(context, bins.at(bin), edge(bin), edge(bin + 1), floor, pixelsPerUnit);
	}
}
