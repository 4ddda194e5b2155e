// Small things that the views share.
//
// A view is made with the page, which has the .profile, the .scene, the .palette, the .status line
// and set(changes). It changes nothing but through set(), and shows the scene in show().

const byId = (id) => document.getElementById(id);
const press = (id, isPressed) => byId(id).setAttribute("aria-pressed", isPressed);

// Puts @text in an element, which is hidden without any.
const say = (id, text) => Object.assign(byId(id), { hidden: !text, textContent: text || "" });
const small = (text) => element("small", {}, text);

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
	let from = null;
	let hasMoved = false;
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
