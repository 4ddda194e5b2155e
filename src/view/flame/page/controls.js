// The heading, the menus, the switches and the search: each shows a part of the state, and sets it.

// By the id of its button: whether a switch is on, and the changes that turn it on or off.
const viewSwitch = (view) => ({
	isOn: (state) => state.view === view,
	turn: (on) => ({ ...UNZOOMED, view: on ? view : "flames" }),
});
const plainSwitch = (name) => ({ isOn: (state) => state[name], turn: (on) => ({ [name]: on }) });
const SWITCHES = {
	inverted: viewSwitch("inverted"),
	"time-order": viewSwitch("time"),
	"by-weight": plainSwitch("byWeight"),
	"by-old": plainSwitch("byOld"),
	fold: plainSwitch("foldsRecursion"),
	heat: plainSwitch("showsHeat"),
	theme: plainSwitch("isDark"),
	"show-table": { isOn: (state) => !state.hidesPanel, turn: (on) => ({ hidesPanel: !on }) },
};

class Controls {
	#chips = new Watch();

	constructor(page) {
		this.page = page;
		this.#fill(page.profile);
		for (const [id, { isOn, turn }] of Object.entries(SWITCHES))
			byId(id).onclick = () => page.set(turn(!isOn(page.scene.state)));
		byId("event").onchange = ({ target }) => page.set({ event: Number(target.value) });
		byId("wait").onchange = ({ target }) => page.set({ wait: target.value });
		byId("thread").onchange = ({ target }) => page.set({ thread: target.value });
		byId("search").oninput = ({ target }) =>
			page.set({ search: target.value, step: null }, "typing");
		byId("previous-match").onclick = () => page.stepMatch(-1);
		byId("next-match").onclick = () => page.stepMatch(1);
		byId("clear-range").onclick = () => page.set({ range: null });
		byId("reset").onclick = () => page.reset();
		byId("show-help").onclick = () => byId("help").showModal();
	}

	#fill({ title, warning, events, lanes, threadChoices, reasonsSeen, compared, durationNs }) {
		byId("title").textContent = byId("title").title = title;
		Object.assign(byId("warning"), { textContent: warning, hidden: !warning });
		events.forEach(
			({ name, isEmpty }, id) => isEmpty || byId("event").add(new Option(name, id)),
		);
		byId("event").hidden = byId("event").length < 2;
		threadChoices.forEach(({ label }, word) => byId("thread").append(new Option(label, word)));
		byId("thread").hidden = lanes.length < 2;
		reasonsSeen.forEach(({ name }) => byId("wait").add(new Option(`Waiting: ${name}`, name)));
		byId("by-old").hidden = !compared;
		byId("timeline").hidden = byId("time-order").hidden = byId("heat").hidden = !durationNs;
	}

	show(scene) {
		const { state } = scene;
		for (const [id, { isOn }] of Object.entries(SWITCHES)) press(id, isOn(state));
		for (const id of ["event", "wait", "thread", "search"])
			if (byId(id).value !== String(state[id])) byId(id).value = state[id];
		byId("wait").hidden = !scene.event.isWallClock;
		byId("thread").hidden &&= !state.thread;
		byId("by-weight").disabled = state.view === "time";
		byId("summary").textContent = summaryOf(scene);
		Object.assign(byId("clear-range"), {
			hidden: !state.range,
			textContent: state.range && interval(state.range),
		});
		byId("matched").textContent = scene.found ? matchedText(scene) : "";
		byId("previous-match").hidden = byId("next-match").hidden = !scene.layout.matchCount;
		Object.assign(byId("empty"), {
			hidden: scene.layout.rows.length > 0,
			textContent: whyEmpty(scene),
		});
		if (this.#chips.sees(state.joined, state.view, state.hidden, state.hiddenModules))
			this.#showChips(scene);
	}

	#showChips({ profile: { names, modules }, state }) {
		const chip = (text, changes) =>
			element(
				"button",
				{
					className: "chip",
					title: `Undo: ${text}`,
					onclick: () => (this.page.set(changes), byId("graph").focus()),
				},
				text,
			);
		const without = (name, item) => ({ [name]: state[name].filter((each) => each !== item) });
		const isJoined = state.joined !== NO_FUNCTION && state.view !== "time";
		byId("chips").replaceChildren(
			...(isJoined ? [chip(`Callers and callees of ${names[state.joined]}`, UNJOINED)] : []),
			...state.hidden.map((id) => chip(`Hidden: ${names[id]}`, without("hidden", id))),
			...state.hiddenModules.map((id) =>
				chip(`Hidden: ${modules[id]}`, without("hiddenModules", id)),
			),
		);
	}
}

function summaryOf({ event, selection: { total }, profile, state }) {
	return [
		event.name,
		amountWithSamples(total.weight, total.samples, event),
		...(event.isEstimate ? ["estimated by sampling"] : []),
		...(state.range && HEAP_RANGES[event.name] ? [HEAP_RANGES[event.name]] : []),
		...(profile.compared ? [`was ${amount(total.oldWeight, event)}`] : []),
		state.view === "time"
			? "widths are elapsed time"
			: `widths are ${state.byOld ? "the old " : ""}${event.unit}`,
	].join(" · ");
}

function matchedText({
	matched: { anywhere, inGraph, inZoom },
	layout,
	measure,
	whole,
	selection,
	state,
}) {
	const other = state.byOld ? "weight" : "oldWeight";
	if (!inGraph[measure] && anywhere[measure]) return "No match among these callers and callees";
	if (!inGraph[measure] && anywhere[other])
		return `Only in the ${state.byOld ? "new" : "old"} profile: ${percent(anywhere[other], selection.total[other])} of it`;
	if (!inGraph[measure]) return "No match";
	const where = layout.step
		? ` · ${grouped(layout.step)} of ${grouped(layout.matchCount)}`
		: inZoom
			? ` · ${percent(inZoom[measure], whole)} in this zoom`
			: "";
	return `${percent(inGraph[measure], whole)} matched${where}`;
}

function whyEmpty({ profile, event, state, whole }) {
	const conditions = [
		state.thread && `in ${profile.threadChoices.get(state.thread).label}`,
		state.wait &&
			({ on: "on the CPU", off: "off the CPU" }[state.wait] ?? `waiting for: ${state.wait}`),
		state.range && `in ${interval(state.range)}`,
	]
		.filter(Boolean)
		.join(", ");
	const subject =
		whole && state.joined !== NO_FUNCTION
			? `${profile.names[state.joined]} has no samples`
			: whole
				? "Every frame is hidden"
				: `There are no samples of ${event.name}`;
	return `${[subject, conditions].join(" ").trim()}. Go Back, or press Reset.`;
}
