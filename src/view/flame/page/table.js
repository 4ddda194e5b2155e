// The table of functions. Rows are added as it is scrolled.

const ROWS_AT_ONCE = 100;

class FunctionTable {
	functions = [];
	#inputs = new Watch();
	#scrolled = 0;
	#clicked = null;

	constructor(page) {
		this.page = page;
		this.scroller = byId("functions");
		this.list = new RowList(page, this.scroller.querySelector("tbody"));
		this.columns = this.#columns();
		for (const column of this.columns) {
			const button = element(
				"button",
				{ onclick: () => this.#sortBy(column.name) },
				column.title,
			);
			column.header = element("th", { className: column.name }, button);
			this.scroller.querySelector("thead tr").append(column.header);
		}
		this.scroller.addEventListener("scroll", () => this.#scroll());
		byId("panel").addEventListener("click", (event) => this.#catchDoubleClick(event), true);
	}

	// Each sorts by its key, from the least.
	#columns() {
		const { scene, profile } = this.page;
		const change = ({ self }) =>
			Math.abs(self.weight - self.oldWeight) *
			(scene.selection.isSignificant(self) ? 1 : 1e-9);
		const changeCell = ({ text, verdict }) => {
			const title = verdict === "noise" ? `${text}, within noise` : text;
			return element("td", { className: verdict, title }, text);
		};
		return [
			{
				name: "change",
				title: "Self change",
				key: (row) => -change(row),
				cell: ({ self }) => changeCell(changeOf(scene, self)),
			},
			{
				name: "self",
				title: "Self",
				key: ({ self }) => -self[scene.measure],
				cell: ({ self }) => shareCell(scene, self[scene.measure]),
			},
			{
				name: "total",
				title: "Total",
				key: ({ total }) => -total,
				cell: ({ total }) => shareCell(scene, total),
			},
			{
				name: "name",
				title: "Function",
				key: ({ id }) => id,
				cell: ({ id }) => nameCell(profile, id),
			},
		].slice(profile.compared ? 0 : 1);
	}

	#sortBy(sort) {
		const { state } = this.page.scene;
		this.page.set({ sort, isReversed: sort === state.sort && !state.isReversed });
	}

	// The first click opens the details, so the second may land on anything.
	#catchDoubleClick(event) {
		if (event.detail === 1) this.#clicked = event.target.closest("#functions tr")?.subject;
		if (event.detail === 2 && this.#clicked) {
			event.stopPropagation();
			this.page.join(this.#clicked.id);
		}
	}

	show(scene) {
		const { state } = scene;
		const panel = byId("panel");
		const wasHidden = panel.hidden;
		if (!wasHidden) this.#scrolled = this.scroller.scrollTop; // The browser forgets it while it is hidden.
		panel.hidden = state.hidesPanel;
		if (panel.hidden) return;
		if (this.#inputs.sees(scene.functions, scene.found, state.sort, state.isReversed))
			this.#fill(scene);
		if (wasHidden) this.scroller.scrollTop = this.#scrolled;
		for (const row of this.list.body.rows)
			row.setAttribute("aria-selected", row.subject.id === state.picked);
	}

	#fill({ functions, found, state: { sort, isReversed } }) {
		const sorted = this.columns.find(({ name }) => name === sort);
		const sign = isReversed ? -1 : 1;
		this.functions = functions
			.filter(({ id }) => !found || found[id])
			.map((row) => ({ ...row, key: sorted.key(row) }))
			.sort((a, b) => sign * (a.key - b.key) || b.total - a.total || a.id - b.id);
		this.columns.forEach(({ header }) => header.removeAttribute("aria-sort"));
		sorted.header.setAttribute(
			"aria-sort",
			isReversed === (sort === "name") ? "descending" : "ascending",
		);
		this.list.replace(this.#rowsFrom(0));
		this.scroller.scrollTop = this.#scrolled = 0;
	}

	#scroll() {
		const { scrollTop, clientHeight, scrollHeight } = this.scroller;
		if (clientHeight && scrollTop + 2 * clientHeight > scrollHeight)
			this.list.body.append(...this.#rowsFrom(this.list.body.rows.length));
	}

	#rowsFrom(first) {
		return this.functions.slice(first, first + ROWS_AT_ONCE).map((each) => this.#rowOf(each));
	}

	#rowOf(weighed) {
		const { scene } = this.page;
		const { id, self, total } = weighed;
		const share = (size) => `${percent(size, scene.whole)}, ${amount(size, scene.event)}`;
		const figures = [`self ${share(self[scene.measure])}`, `total ${share(total)}`];
		if (scene.profile.compared && (self.weight || self.oldWeight))
			figures.push(`self ${changeOf(scene, self).text}, ${ratioOf(self)}`);
		const row = tr("", ...this.columns.map(({ cell }) => cell(weighed)));
		row.setAttribute("aria-selected", id === scene.state.picked);
		return asStop(row, describeFunction(scene, id, figures), () => {
			this.page.set(picking(id === scene.state.picked ? NO_FUNCTION : id));
			row.scrollIntoView({ block: "nearest" });
		});
	}
}
