// Joins the state to the views, and has the actions that several of them offer.

class Page {
	constructor(profile) {
		this.profile = profile;
		this.scene = new Scene(profile);
		this.store = new Store(profile, (state) => this.show(state));
		this.palette = new Palette(profile);
		this.status = new Status(this);
		this.graph = new Graph(this);
		this.strips = profile.durationNs
			? [new (profile.heap ? HeapCurve : Overview)(this), new Lanes(this), new HeatMap(this)]
			: [];
		// Those that decide how much room the others have come first.
		const above = [this.palette, new Controls(this), this.status, ...this.strips];
		this.views = [...above, new FunctionTable(this), new Details(this), this.graph];
		document.addEventListener("keydown", (event) => handleKeys(this, event));
	}

	// Whatever scrolls keeps room for a bar, so that the strips of the timeline line up.
	get scrollbarWidth() {
		return this.graph.scroller.offsetWidth - this.graph.scroller.clientWidth;
	}

	show(state) {
		this.scene.state = state;
		for (const view of this.views) view.show(this.scene);
	}

	set(changes, gesture) {
		this.store.set(changes, gesture);
	}

	reset() {
		this.set(this.store.initial);
	}

	join(id) {
		const { view } = this.scene.state;
		this.set({
			...UNZOOMED,
			...picking(id),
			joined: id,
			view: view === "time" ? "flames" : view,
		});
	}

	hide(id) {
		this.#leaveOut(
			{ hidden: [...new Set([...this.scene.state.hidden, id])] },
			(each) => each === id,
		);
	}

	hideBinary(id) {
		const { moduleOf } = this.profile;
		const module = moduleOf[id];
		if (this.profile.modules[module])
			this.#leaveOut(
				{ hiddenModules: [...new Set([...this.scene.state.hiddenModules, module])] },
				(each) => moduleOf[each] === module,
			);
	}

	#leaveOut(changes, isGone) {
		const { zoom, joined, picked } = this.scene.state;
		this.set({
			...changes,
			...(isGone(joined) ? UNJOINED : { zoom: zoom.filter((id) => !isGone(id)) }),
			picked: isGone(picked) ? NO_FUNCTION : picked,
		});
	}

	copyName(id) {
		const name = this.profile.names[id];
		this.status.say(copyText(name) ? `Copied ${name}` : "The browser did not allow copying.");
	}

	stepMatch(direction) {
		const { step, matchCount } = this.scene.layout;
		const next = step + direction;
		if (matchCount)
			this.set({ step: next < 1 ? matchCount : next > matchCount ? 1 : next }, "stepping");
	}

	stepBack() {
		const { search, zoom, joined, picked, range } = this.scene.state;
		if (search) this.set({ search: "" });
		else if (zoom.length) this.set(UNZOOMED);
		else if (joined !== NO_FUNCTION) this.set(UNJOINED);
		else if (range) this.set({ range: null });
		else if (picked !== NO_FUNCTION) this.set(picking(NO_FUNCTION));
	}
}

// A var, so that tests and the console can ask it what it shows.
var page = new Page(new Profile(JSON.parse(byId("profile").textContent)));
page.store.follow();
