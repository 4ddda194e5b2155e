// The picked function: its figures, what can be done with it, and one of three tabs.

const MOST_NEIGHBOURS = 200;

// A row across the table that only says something.
const headingRow = (...words) =>
	element("tr", { className: "heading" }, element("td", { colSpan: 4 }, ...words));
const noteRow = (...words) =>
	element("tr", { className: "note" }, element("td", { colSpan: 4 }, ...words));

// A tab gives its rows, and the one among them to start at.
function callsTab(page) {
	const { scene, profile } = page,
		{ callers, callees, total } = scene.aroundPicked;
	const most = total[scene.measure];
	const rowOf = ([id, size]) =>
		element(
			"tr",
			{
				tabIndex: -1,
				subject: describeFunction(scene, id, [
					percent(size, scene.whole),
					amount(size, scene.event),
				]),
				activate: () => page.set({ picked: id, line: 0 }),
			},
			shareCell(scene, size, scene.whole, most),
			nameCell(profile, id),
		);
	const section = (title, neighbours) => [
		headingRow(neighbours.length ? title : `${title}: none`),
		...neighbours.slice(0, MOST_NEIGHBOURS).map(rowOf),
		...(neighbours.length > MOST_NEIGHBOURS
			? [noteRow(`and ${grouped(neighbours.length - MOST_NEIGHBOURS)} lighter ones`)]
			: []),
	];
	const above = section("↑ Callers", callers),
		below = section("↓ Callees", callees);
	// The heaviest of both meet in the middle, where the view starts.
	return { rows: [...above.reverse(), ...below], first: above.at(-2) };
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
		byId("unpick").onclick = () => page.set({ picked: NO_FUNCTION, line: 0 });
	}

	show(scene) {
		const { picked, tab, line, hidesPanel } = scene.state,
			isShown = picked !== NO_FUNCTION && !hidesPanel;
		byId("details").hidden = !isShown;
		byId("panel").className = isShown ? `shows-${tab}` : "";
		const hasMoved = this.#place.sees(isShown, picked, tab);
		if (!this.#inputs.sees(isShown && scene.aroundPicked, tab, line) || !isShown) return;
		this.#showHeading(scene);
		for (const name of Object.keys(this.tabs)) press(`tab-${name}`, name === tab);
		const { rows, first } = this.tabs[tab](this.page);
		this.list.replace(rows, first);
		if (hasMoved)
			this.scroller.scrollTo(0, first ? first.offsetTop - this.scroller.clientHeight / 3 : 0);
	}

	#showHeading(scene) {
		const {
				profile,
				state: { picked },
				aroundPicked: { self, total },
			} = scene,
			module = profile.moduleName(picked);
		const [share, ...others] = figuresOf(scene, total);
		byId("picked").replaceChildren(
			profile.names[picked],
			element("small", {}, profile.originOf(picked)),
		);
		byId("picked").title = profile.names[picked];
		byId("picked-figures").textContent = [
			`self ${percent(self[scene.measure], scene.whole)}`,
			`total ${share}`,
			...others,
		].join(" · ");
		Object.assign(byId("hide-binary"), {
			hidden: !module,
			title: `Hide all functions of ${module} (b)`,
		});
	}
}
