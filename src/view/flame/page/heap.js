// The overview of a heap profile: how much all its processes held, over the whole recording.

// What a range selects of each event. A block's time is that of its allocation, or of the peak.
const HEAP_RANGES = {
	"heap-live": "allocated in this range and never freed",
	"heap-allocated": "allocated in this range",
};

// The same test as heap_change_between() in profile/group/compare.c.
function isHeapChange({ weight, squares, oldWeight, oldSquares }, sigmas) {
	const sides = weight && oldWeight ? 1 : 2;
	return Math.abs(weight - oldWeight) > sigmas * Math.sqrt((squares + oldSquares) * sides);
}

class HeapCurve extends Overview {
	// The most that was held in the steps that meet the time from @from to @to.
	mostBetween(from, to) {
		const { startNs, stepNs, bytes } = this.page.profile.heap;
		const first = Math.floor((from - startNs) / stepNs);
		const last = Math.ceil((to - startNs) / stepNs);
		return Math.max(0, ...bytes.slice(Math.max(first, 0), Math.max(last, first + 1, 0)));
	}

	mostAt(x, scale) {
		const from = (Math.floor(x) - scale.left) * scale.nsPerPixel;
		return this.mostBetween(from, from + scale.nsPerPixel);
	}

	describe({ x }) {
		const { event } = this.page.scene;
		const { scale } = this;
		return x < scale.left
			? null
			: {
					name: `The heap at ${instant(scale.timeAt(x))}`,
					origin: `drag to see what was ${HEAP_RANGES[event.name] ?? "held at a peak in this range"}`,
					figures: [
						amount(this.mostAt(x, scale), event),
						`${amount(this.mostBetween(0, Infinity), event)} at the peak`,
					],
				};
	}

	drawBars(context, scale, floor) {
		const { palette, scene } = this.page;
		const peak = this.mostBetween(0, Infinity);
		context.fillStyle = palette.ofActivity(Kind.user);
		for (let x = scale.left; x < scale.right; x++) {
			const height = ((floor - 2) * this.mostAt(x, scale)) / (peak || 1);
			context.fillRect(x, floor - height, 1, height);
		}
		context.font = SMALL_FONT;
		context.fillStyle = palette.theme.faint;
		context.fillText(`heap, up to ${amount(peak, scene.event)}`, scale.left + 4, 7);
	}
}
