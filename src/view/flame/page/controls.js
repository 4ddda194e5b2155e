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

	#fill({ title, warning, events, threadChoices, reasonsSeen, compared, durationNs }) {
		byId("title").textContent = byId("title").title = title;
		say("warning", warning);
		for (const [id, { name, isEmpty }] of events.entries())
			if (!isEmpty) byId("event").add(new Option(name, id));
		byId("event").hidden = byId("event").length < 2;
		threadChoices.forEach(({ label }, word) => byId("thread").append(new Option(label, word)));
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
		byId("thread").hidden = scene.profile.lanes.length < 2 && !state.thread;
		byId("by-weight").disabled = state.view === "time";
		byId("summary").textContent = summaryOf(scene);
		say("clear-range", state.range && interval(state.range));
		byId("matched").textContent = scene.found ? matchedText(scene) : "";
		byId("previous-match").hidden = byId("next-match").hidden = !scene.layout.matchCount;
		say("empty", !scene.layout.rows.length && whyEmpty(scene));
		if (this.#chips.sees(state.joined, state.view, state.hidden, state.hiddenModules))
			this.#showChips(scene);
	}

	#chip(text, changes) {
		const onclick = () => {
			this.page.set(changes);
			byId("graph").focus();
		};
		return element("button", { className: "chip", title: `Undo: ${text}`, onclick }, text);
	}

	#showChips({ profile: { names, modules }, state }) {
		const chip = (text, changes) => this.#chip(text, changes);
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
