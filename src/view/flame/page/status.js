// The status line, the tooltip and the legend. The line describes one subject, on which the keys
// act: what the pointer is on, or else what has the focus.

const HINT = "Click a frame to zoom in and see its callers and source. Press ? for the keys.";

class Status {
	pointer = null; // The mouse event that brought the tooltip.
	#hovered = null;
	#resting = null;
	#legend = new Watch();

	constructor(page) {
		this.page = page;
	}

	get subject() {
		return this.#hovered ?? this.#resting;
	}

	// The views that have a subject give it again, with its new figures.
	show(scene) {
		const { palette } = this.page;
		this.#hovered = null;
		this.rest(document.activeElement.subject);
		if (this.#legend.sees(scene.functions, palette.isDark))
			byId("legend").replaceChildren(
				...palette
					.legend(scene)
					.map(([name, color]) =>
						element("li", {}, element("i", { style: `background: ${color}` }), name),
					),
			);
	}

	hover(subject, pointer = null) {
		this.#hovered = subject;
		this.pointer = pointer;
		this.#write();
	}

	rest(subject) {
		this.#resting = subject;
		this.#write();
	}

	say(text) {
		byId("status").replaceChildren(element("span", { className: "name" }, text));
	}

	#write() {
		const { subject, pointer } = this;
		const tooltip = byId("tooltip");
		tooltip.hidden = !(this.#hovered && pointer);
		if (!subject) return this.say(HINT);
		this.say(subject.name);
		byId("status").append(
			element("span", { className: "figures" }, subject.figures.join(" · ")),
		);
		if (tooltip.hidden) return;
		tooltip.replaceChildren(
			element("b", {}, subject.name),
			small(subject.origin ?? ""),
			element("div", {}, subject.figures.slice(0, 2).join(" · ")),
			...subject.figures.slice(2).map((figure) => element("div", {}, figure)),
		);
		const { clientX: x, clientY: y } = pointer;
		const { offsetWidth: width, offsetHeight: height } = tooltip;
		tooltip.style.left = `${Math.max(Math.min(x + 14, document.documentElement.clientWidth - width - 4), 0)}px`;
		tooltip.style.top = `${y + 18 + height < innerHeight ? y + 18 : Math.max(y - 10 - height, 0)}px`;
	}
}
