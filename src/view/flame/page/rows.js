// What the tables share.

const tr = (className, ...cells) => element("tr", { className }, ...cells);
const td = (className, ...contents) => element("td", { className }, ...contents);
const wideRow = (className, text) => tr(className, element("td", { colSpan: 4 }, text));

// Lets @row take the focus. The status line then describes @subject. @activate may be null.
const asStop = (row, subject, activate) => Object.assign(row, { tabIndex: -1, subject, activate });

// Makes the rows of a table one stop for Tab, with the arrow keys moving among them. See asStop().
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
		const stops = this.#stops;
		const next = stops[clamp(stops.indexOf(row) + distance, 0, stops.length - 1)];
		next.focus({ preventScroll: true });
		next.scrollIntoView({ block: "nearest" });
	}

	// If the focus was in the list, it stays: on the same function, or else on @first.
	replace(rows, first = null) {
		const focused = this.body.contains(document.activeElement) && document.activeElement;
		this.body.replaceChildren(...rows);
		const stops = this.#stops;
		const id = focused.subject?.id;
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
	return element("td", { title: name }, name, small(profile.originOf(id)));
}
