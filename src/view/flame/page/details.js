// The picked function: its figures, what can be done with it, and one of three tabs.
// A tab gives its rows, and the one among them to start at.

const MOST_NEIGHBOURS = 200;

// The heaviest callers and callees meet in the middle, where the view starts.
function callsTab(page) {
	const { callers, callees } = page.scene.aroundPicked;
	const above = [...neighbourRows(page, "↑ Callers", callers)].reverse();
	return { rows: [...above, ...neighbourRows(page, "↓ Callees", callees)], first: above.at(-2) };
}

function* neighbourRows(page, title, neighbours) {
	const { scene, profile } = page;
	const most = scene.aroundPicked.total[scene.measure];
	const more = neighbours.length - MOST_NEIGHBOURS;
	yield wideRow("heading", neighbours.length ? title : `${title}: none`);
	for (const [id, size] of neighbours.slice(0, MOST_NEIGHBOURS)) {
		const row = tr("", shareCell(scene, size, scene.whole, most), nameCell(profile, id));
		const figures = [percent(size, scene.whole), amount(size, scene.event)];
		yield asStop(row, describeFunction(scene, id, figures), () => page.set(picking(id)));
	}
	if (more > 0) yield wideRow("note", `and ${plural(more, "lighter ones")}`);
}

class Details {
	#inputs = new Watch();
	#place = new Watch();

	constructor(page) {
		this.page = page;
		this.scroller = byId("tab-rows");
		this.list = new RowList(page, this.scroller.querySelector("tbody"));
		this.tabs = { calls: callsTab, source: sourceTab, instructions: instructionsTab };
		const picked = () => page.scene.state.picked;
		for (const tab of Object.keys(this.tabs))
			byId(`tab-${tab}`).onclick = () => page.set({ tab });
		byId("join").onclick = () => page.join(picked());
		byId("hide").onclick = () => page.hide(picked());
		byId("hide-binary").onclick = () => page.hideBinary(picked());
		byId("copy").onclick = () => page.copyName(picked());
		byId("unpick").onclick = () => page.set(picking(NO_FUNCTION));
	}

	show(scene) {
		const { picked, tab, line, hidesPanel } = scene.state;
		const isShown = picked !== NO_FUNCTION && !hidesPanel;
		const hasMoved = this.#place.sees(isShown, picked, tab);
		// What is hidden cannot keep the focus, and the keyboard would have to start over.
		if (!isShown && byId("details").contains(document.activeElement)) byId("graph").focus();
		byId("details").hidden = !isShown;
		byId("panel").className = isShown ? `shows-${tab}` : "";
		if (!this.#inputs.sees(isShown && scene.aroundPicked, tab, line) || !isShown) return;

		this.#showHeading(scene);
		for (const name of Object.keys(this.tabs)) press(`tab-${name}`, name === tab);
		const { rows, first } = this.tabs[tab](this.page);
		this.list.replace(rows, first);
		if (hasMoved)
			this.scroller.scrollTo(0, (first?.offsetTop ?? 0) - this.scroller.clientHeight / 3);
	}

	#showHeading(scene) {
		const { profile, state } = scene;
		const { self, total } = scene.aroundPicked;
		const [name, module] = [profile.names[state.picked], profile.moduleName(state.picked)];
		const own = percent(self[scene.measure], scene.whole);
		byId("picked").replaceChildren(name, small(profile.originOf(state.picked)));
		byId("picked").title = name;
		byId("picked-figures").textContent =
			`self ${own} · total ${figuresOf(scene, total).join(" · ")}`;
		byId("hide-binary").hidden = !module;
		byId("hide-binary").title = `Hide all functions of ${module} (b)`;
	}
}
