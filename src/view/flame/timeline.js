// Weight over time, on which to select a range of buckets: { from, to }, or null for all.

const AXIS_HEIGHT = 16;

class Timeline {
	weights = [];
	range = null;
	anchor = null; // Where a drag began.

	constructor(profile, onSelect) {
		this.count = profile.bucketCount;
		this.bucketNs = profile.bucketNs;
		this.onSelect = onSelect;
		this.canvas = byId("timeline");
		this.canvas.addEventListener("pointerdown", (event) => {
			this.canvas.setPointerCapture(event.pointerId);
			this.anchor = event.offsetX;
		});
		this.canvas.addEventListener("pointermove", (event) => this.drag(event));
		this.canvas.addEventListener("pointerup", (event) => {
			this.drag(event);
			this.anchor = null;
			onSelect(this.range);
		});
		this.canvas.addEventListener("keydown", (event) => this.press(event));
		new ResizeObserver(() => this.draw()).observe(this.canvas);
	}

	get bucketWidth() {
		return (this.canvas.clientWidth - 2 * MARGIN) / this.count;
	}

	show(weights, range) {
		this.weights = weights;
		this.range = range;
		this.draw();
	}

	drag({ offsetX }) {
		if (this.anchor === null)
			return;
		const [from, last] = [Math.min(this.anchor, offsetX), Math.max(this.anchor, offsetX)]
			.map((x) => clamp(Math.floor((x - MARGIN) / this.bucketWidth), 0, this.count - 1));
		this.show(this.weights, Math.abs(offsetX - this.anchor) < 3 ? null : { from, to: last + 1 });
	}

	press(event) {
		const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
		if (!direction)
			return;
		event.preventDefault();
		const step = Math.ceil(this.count / 20);
		if (!this.range)
			return this.onSelect({ from: 0, to: step });
		const { from, to } = this.range;
		const shift = clamp(direction * step, event.shiftKey ? from + 1 - to : -from, this.count - to);
		this.onSelect({ from: event.shiftKey ? from : from + shift, to: to + shift });
	}

	draw() {
		const context = freshContext(this.canvas), width = this.bucketWidth;
		const floor = this.canvas.clientHeight - AXIS_HEIGHT, peak = Math.max(...this.weights, 1);
		const { from, to } = this.range ?? { from: 0, to: this.count };
		const left = (bucket) => Math.round(MARGIN + bucket * width);
		if (this.range) {
			context.fillStyle = themeColor("--accent-wash");
			context.fillRect(left(from), 0, left(to) - left(from), floor + AXIS_HEIGHT);
		}
		const inside = themeColor("--bar"), outside = themeColor("--line");
		this.weights.forEach((weight, bucket) => {
			const height = Math.ceil(weight / peak * (floor - 2));
			context.fillStyle = bucket >= from && bucket < to ? inside : outside;
			context.fillRect(left(bucket), floor - height, left(bucket + 1) - left(bucket), height);
		});
		this.drawAxis(context, floor);
	}

	drawAxis(context, floor) {
		const nsPerPixel = this.bucketNs / this.bucketWidth, least = 90 * nsPerPixel;
		const power = 10 ** Math.floor(Math.log10(least));
		const step = [1, 2, 5, 10].map((digit) => digit * power).find((each) => each >= least);
		context.font = "10px system-ui, sans-serif";
		context.fillStyle = themeColor("--faint");
		for (let ns = 0; step && ns < this.count * this.bucketNs - least / 2; ns += step) {
			const x = Math.round(MARGIN + ns / nsPerPixel);
			context.fillRect(x, floor, 1, 5);
			context.fillText(ns ? duration(ns) : "0", x + 4, floor + AXIS_HEIGHT / 2 + 1);
		}
	}
}
