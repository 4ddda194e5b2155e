// The table of functions. Rows are added as it is scrolled.

const ROWS_AT_ONCE = 100;

class FunctionTable {
	rows = [];
	descending = true;

	// @page gives the selection, changeOf(), highlight() and focusOn().
	constructor(page) {
		this.page = page;
		this.panel = byId("functions");
		this.body = this.panel.querySelector("tbody");
		this.columns = [
			{ title: "Self", key: (row) => row.self.weight, cell: (row) => this.shareCell(row.self) },
			{ title: "Total", key: (row) => row.total.weight, cell: (row) => this.shareCell(row.total) },
			{ title: "Function", key: (row) => row.id, cell: (row) => this.nameCell(row.id) },
		];
		if (page.profile.compared) {
			this.panel.className = "compared";
			this.columns.unshift({
				title: "Self change",
				key: ({ self }) => Math.abs(self.weight - self.oldWeight) *
					(page.selection.isSignificant(self) ? 1 : 1e-9),
				cell: (row) => page.changeOf(row.self, "td"),
			});
		}
		this.sorted = this.columns[0];
		for (const column of this.columns) {
			column.header = element("th", {}, element("button", {}, column.title));
			column.header.addEventListener("click", () => this.sortBy(column));
			this.panel.querySelector("thead tr").append(column.header);
		}
		this.panel.addEventListener("scroll", () => {
			if (this.panel.scrollTop + 2 * this.panel.clientHeight > this.panel.scrollHeight)
				this.addRows();
		});
	}

	shareCell({ weight }) {
		const whole = this.page.selection.total.weight;
		const title = amount(weight, this.page.event);
		const cell = element("td", { className: "share", title }, percent(weight, whole));
		cell.style.setProperty("--share", weight / whole);
		return cell;
	}

	nameCell(id) {
		const name = this.page.profile.names[id];
		return element("td", { title: name }, name, element("small", {}, this.page.originOf(id)));
	}

	sortBy(column) {
		this.descending = column === this.sorted ? !this.descending : column !== this.columns.at(-1);
		this.sorted = column;
		this.show(this.rows);
	}

	show(rows) {
		const { key, header } = this.sorted, sign = this.descending ? -1 : 1;
		this.rows = rows.sort((a, b) => sign * (key(a) - key(b)) || a.id - b.id);
		this.columns.forEach((column) => column.header.removeAttribute("aria-sort"));
		header.setAttribute("aria-sort", this.descending ? "descending" : "ascending");
		this.body.replaceChildren();
		this.panel.scrollTop = 0;
		this.addRows();
	}

	addRows() {
		const shown = this.body.childElementCount;
		for (const row of this.rows.slice(shown, shown + ROWS_AT_ONCE)) {
			const line = element("tr", { tabIndex: 0 }, ...this.columns.map(({ cell }) => cell(row)));
			line.addEventListener("click", () => this.pick(line, row.id));
			line.addEventListener("dblclick", () => this.page.focusOn(row.id));
			line.addEventListener("keydown", (event) => this.press(event, line, row.id));
			this.body.append(line);
		}
	}

	pick(line, id) {
		const wasPicked = line.getAttribute("aria-selected") === "true";
		this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
		if (!wasPicked)
			line.setAttribute("aria-selected", "true");
		this.page.highlight(wasPicked ? null : id);
	}

	press(event, line, id) {
		const action = {
			ArrowDown: () => line.nextSibling?.focus(),
			ArrowUp: () => line.previousSibling?.focus(),
			Enter: () => this.pick(line, id),
			f: () => this.page.focusOn(id),
		}[event.key];
		if (action && !event.ctrlKey && !event.metaKey) {
			event.preventDefault();
			action();
		}
	}
}
