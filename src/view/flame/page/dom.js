// Small things that the views share.
//
// A view is made with the page, which has the .profile, the .scene, the .palette, the .status line
// and set(changes). It changes nothing but through set(), and shows the scene in show().

const MARGIN = 8,
	AXIS_HEIGHT = 16;
const FONT = "12px system-ui, sans-serif",
	SMALL_FONT = "10px system-ui, sans-serif";

const byId = (id) => document.getElementById(id);
const press = (id, isPressed) => byId(id).setAttribute("aria-pressed", isPressed);

// Children are nodes or strings, and a string only ever becomes text.
function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
}

function copyText(text) {
	// Unlike navigator.clipboard, this works also in a page that was served without TLS.
	const fill = (event) => {
		event.clipboardData.setData("text/plain", text);
		event.preventDefault();
	};
	document.addEventListener("copy", fill);
	const isCopied = document.execCommand("copy");
	document.removeEventListener("copy", fill);
	return isCopied;
}

// Where a mouse event is in @target.
function pointIn(target, { clientX, clientY }) {
	const { left, top } = target.getBoundingClientRect();
	return { x: clientX - left, y: clientY - top };
}

// Of the main button: @drag(from, to, isDone) while it moves, or @click(point) if it never does.
function watchDrags(target, { drag, click, cancel }) {
	let from = null,
		hasMoved = false;
	target.addEventListener("pointerdown", (event) => {
		if (event.button !== 0 || event.ctrlKey) return;
		target.setPointerCapture(event.pointerId);
		from = pointIn(target, event);
		hasMoved = false;
	});
	target.addEventListener("pointermove", (event) => {
		const to = from && pointIn(target, event);
		if (to && (hasMoved ||= Math.hypot(to.x - from.x, to.y - from.y) > 3))
			drag(from, to, false);
	});
	target.addEventListener("pointerup", (event) => {
		const start = from;
		from = null;
		if (start && hasMoved) drag(start, pointIn(target, event), true);
		else if (start) click(start);
	});
	target.addEventListener("pointercancel", () => {
		from = null;
		cancel();
	});
}

// Runs @actions[key] for a key without modifiers, in place of whatever else it would do.
function handleKey(event, actions) {
	const action = actions[event.key];
	if (!action || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
	event.preventDefault();
	action();
}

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
		const least = 80 * this.nsPerPixel,
			power = powerOfTenBelow(least);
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

// Makes the rows of a table one stop for Tab, with the arrow keys moving among them. A row that
// has .subject is described in the status line, and one that has .activate can be clicked.
class RowList {
	constructor(page, body) {
		this.body = body;
		this.status = page.status;
		const rowOf = ({ target }) => target.closest("tr");
		body.addEventListener("click", (event) => rowOf(event)?.activate?.());
		body.addEventListener("mousemove", (event) => this.status.hover(rowOf(event)?.subject));
		body.addEventListener("mouseleave", () => this.status.hover(null));
		body.addEventListener("focusin", (event) => this.#enter(rowOf(event)));
		body.addEventListener("focusout", () => this.status.rest(null));
		body.addEventListener("keydown", (event) =>
			handleKey(event, {
				ArrowDown: () => this.#move(rowOf(event), 1),
				ArrowUp: () => this.#move(rowOf(event), -1),
				PageDown: () => this.#move(rowOf(event), 10),
				PageUp: () => this.#move(rowOf(event), -10),
				Home: () => this.#move(rowOf(event), -Infinity),
				End: () => this.#move(rowOf(event), Infinity),
				Enter: () => rowOf(event).activate?.(),
			}),
		);
	}

	get #stops() {
		return [...this.body.querySelectorAll("tr[tabindex]")];
	}

	#enter(row) {
		this.body.querySelector("[tabindex='0']")?.setAttribute("tabindex", -1);
		row.tabIndex = 0;
		this.status.hover(null);
		this.status.rest(row.subject);
	}

	#move(row, distance) {
		const stops = this.#stops,
			next = stops[clamp(stops.indexOf(row) + distance, 0, stops.length - 1)];
		next.focus({ preventScroll: true });
		next.scrollIntoView({ block: "nearest" });
	}

	// If the focus was in the list, it stays: on the same function, or else on @first.
	replace(rows, first = null) {
		const focused = this.body.contains(document.activeElement) && document.activeElement;
		this.body.replaceChildren(...rows);
		const stops = this.#stops,
			id = focused.subject?.id;
		const stop =
			stops.find((row) => id !== undefined && row.subject?.id === id) ?? first ?? stops[0];
		stop?.setAttribute("tabindex", 0);
		if (focused) stop?.focus({ preventScroll: true });
	}
}

// A percentage of the scene's whole, over a bar that is full at @most.
function shareCell(scene, size, whole = scene.whole, most = whole) {
	const cell = element(
		"td",
		{ className: "share", title: amount(size, scene.event) },
		percent(size, whole),
	);
	cell.style.setProperty("--share", size / (most || 1));
	return cell;
}

function nameCell(profile, id) {
	const name = profile.names[id];
	return element("td", { title: name }, name, element("small", {}, profile.originOf(id)));
}
