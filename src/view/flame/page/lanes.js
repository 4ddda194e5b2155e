// A lane for each thread, over the chosen range, coloured by what it did or waited for.

const LANE = 15;

class Lanes extends TimeStrip {
	lanes = [];
	#covers = new Map();
	#listed = new Watch();
	#inputs = new Watch();
	#thread = new Watch();

	constructor(page) {
		super(page, byId("lanes-canvas"), byId("lanes"));
		this.scroller = byId("lanes");
		this.scroller.addEventListener("scroll", () => super.show());
	}

	get scale() {
		return this.scaleOf(this.page.scene.range);
	}

	show() {
		const {
			profile,
			scene: { state },
		} = this.page;
		this.scroller.hidden = state.showsHeat;
		if (this.#listed.sees(state.event, state.range))
			this.lanes = profile.lanes.filter((lane) => this.#isAlive(lane));
		// Lanes that show a part of the time have an axis of their own.
		this.axisHeight = state.range ? AXIS_HEIGHT : 0;
		this.scroller.style.setProperty(
			"--lanes",
			`${this.lanes.length * LANE + this.axisHeight}px`,
		);
		this.scroller.style.setProperty("--axis", `${this.axisHeight}px`);
		this.canvas.style.height = `${this.scroller.clientHeight}px`;
		if (this.#thread.sees(state.thread) && this.chosenAt >= 0) {
			const top = this.chosenAt * LANE;
			this.scroller.scrollTop = clamp(
				this.scroller.scrollTop,
				top + LANE + this.axisHeight - this.scroller.clientHeight,
				top,
			);
		}
		super.show();
	}

	// Whether it has samples of the event, and its life reaches into the range.
	#isAlive(lane) {
		const { event, time, isSpan, weight } = this.page.profile.tallies;
		const { state, range } = this.page.scene;
		const isOwn = (tally) => event[tally] === state.event;
		const [first, last] = [lane.tallies.find(isOwn), lane.tallies.findLast(isOwn)];
		return time[first] < range.to && time[last] + isSpan[last] * weight[last] >= range.from;
	}

	get chosenAt() {
		return this.lanes.findIndex(({ tid }) => String(tid) === this.page.scene.state.thread);
	}

	// The lane's activities, in a bin for each pixel.
	coverOf(lane) {
		const {
			profile,
			scene: { state, range, activities, unsampled },
		} = this.page;
		const { left, right } = this.scale;
		if (
			this.#inputs.sees(state.event, state.wait, range, left, right) ||
			this.#covers.size > 200
		)
			this.#covers.clear();
		if (!this.#covers.has(lane)) {
			const chosen = lane.tallies.filter(tallyTest(profile, { ...state, thread: "" }));
			this.#covers.set(
				lane,
				activities.cover(chosen, range, Math.max(right - left, 1), unsampled),
			);
		}
		return this.#covers.get(lane);
	}

	laneAt({ y }) {
		return (
			y < this.canvas.clientHeight - this.axisHeight &&
			this.lanes[Math.floor((y + this.scroller.scrollTop) / LANE)]
		);
	}

	rangeBetween(a, b) {
		return this.scale.rangeBetween(a, b);
	}

	click(point) {
		const lane = this.laneAt(point);
		if (lane)
			this.page.set({ thread: lane === this.lanes[this.chosenAt] ? "" : String(lane.tid) });
	}

	keys(event) {
		const choose = (at) =>
			this.page.set({ thread: String(this.lanes[at]?.tid ?? "") }, "lanes");
		return {
			...super.keys(event),
			ArrowUp: () => choose(this.chosenAt - 1),
			ArrowDown: () => choose(Math.min(this.chosenAt + 1, this.lanes.length - 1)),
		};
	}

	describe(point) {
		const lane = this.laneAt(point);
		const { scale } = this;
		const bin = Math.floor(point.x - scale.left);
		const isInTime = lane && bin >= 0 && point.x < scale.right;
		return !lane
			? null
			: {
					name: lane.label,
					origin:
						lane === this.lanes[this.chosenAt]
							? "click for all threads"
							: "click for this thread alone",
					figures: isInTime
						? [
								instant(scale.timeAt(point.x)),
								...this.sharesOf(this.coverOf(lane).at(bin)),
							]
						: [],
				};
	}

	draw() {
		const context = freshContext(this.canvas);
		const {
			scale,
			page: { palette },
		} = this;
		const { scrollTop } = this.scroller;
		const height = this.canvas.clientHeight - this.axisHeight;
		for (
			let at = Math.floor(scrollTop / LANE);
			at < this.lanes.length && at * LANE - scrollTop < height;
			at++
		)
			this.drawLane(context, scale, this.lanes[at], Math.round(at * LANE - scrollTop));
		if (this.dragged) this.drawRange(context, scale, this.dragged, height);
		if (this.axisHeight) {
			context.clearRect(0, height, this.canvas.clientWidth, AXIS_HEIGHT);
			scale.drawAxis(context, palette, height);
		}
	}

	drawLane(context, scale, lane, top) {
		const {
			profile,
			palette: { theme },
			scene: { state },
		} = this.page;
		const cover = this.coverOf(lane);
		const chosen = profile.threadChoices.get(state.thread)?.threads;
		const isChosen = chosen?.some((id) => lane.threads.includes(id));
		const tid = ` ${lane.tid}`;
		context.globalAlpha = chosen && !isChosen ? 0.35 : 1;
		context.font = isChosen ? `bold ${SMALL_FONT}` : SMALL_FONT;
		context.fillStyle = isChosen ? theme.accent : theme.ink;
		const room = scale.left - 2 * MARGIN - context.measureText(tid).width;
		context.fillText(fitted(context, lane.name, room) + tid, MARGIN + 4, top + LANE / 2);
		context.fillStyle = theme.line;
		context.fillRect(scale.left, top + LANE - 2, scale.right - scale.left, 1);
		for (let bin = 0; bin < cover.count; bin++) {
			// The briefest activity is still to be seen.
			const sums = cover.at(bin);
			const busy = sums.reduce((a, b) => a + b);
			const height = Math.max((busy / cover.binNs) * (LANE - 3), 2);
			if (busy)
				this.drawStack(
					context,
					sums,
					scale.left + bin,
					scale.left + bin + 1,
					top + LANE - 2,
					height / busy,
				);
		}
		context.globalAlpha = 1;
	}
}
