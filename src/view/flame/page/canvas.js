// What the views that draw on a canvas share.

const MARGIN = 8;
const AXIS_HEIGHT = 16;
const FONT = "12px system-ui, sans-serif";
const SMALL_FONT = "10px system-ui, sans-serif";

// Clears a canvas at the screen's resolution, and gives a context that draws in CSS pixels.
function freshContext(canvas) {
	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
	const context = canvas.getContext("2d");
	context.scale(devicePixelRatio, devicePixelRatio);
	context.textBaseline = "middle";
	context.font = FONT;
	return context;
}

function fitted(context, text, room) {
	let length = Math.min(text.length, Math.ceil(room / 3));
	for (let shown = text.slice(0, length); length > 0; shown = `${text.slice(0, length)}…`) {
		const { width } = context.measureText(shown);
		if (width <= room) return shown;
		length = Math.min(length - 1, Math.floor((length * room) / width));
	}
	return "";
}

// A range of time, spread over the pixels from @left to @right.
class TimeScale {
	constructor({ from, to }, left, right) {
		Object.assign(this, { from, to, left, right });
		this.nsPerPixel = (to - from) / Math.max(right - left, 1);
	}

	x(ns) {
		return this.left + (ns - this.from) / this.nsPerPixel;
	}

	// Rounded, so that a range reads well.
	timeAt(x) {
		const grain = powerOfTenBelow(this.nsPerPixel);
		const time = Math.round((this.from + (x - this.left) * this.nsPerPixel) / grain) * grain;
		return clamp(time, this.from, this.to);
	}

	rangeBetween(a, b) {
		return { from: this.timeAt(Math.min(a.x, b.x)), to: this.timeAt(Math.max(a.x, b.x)) };
	}

	drawAxis(context, palette, top) {
		const least = 80 * this.nsPerPixel;
		const power = powerOfTenBelow(least);
		const step = [1, 2, 5, 10].map((digit) => digit * power).find((each) => each >= least);
		context.font = SMALL_FONT;
		context.fillStyle = palette.theme.faint;
		for (let at = Math.ceil(this.from / step); this.x(at * step) < this.right - 40; at++) {
			const x = Math.round(this.x(at * step));
			context.fillRect(x, top, 1, 5);
			context.fillText(instant(at * step), x + 4, top + AXIS_HEIGHT / 2 + 1);
		}
	}
}
