// The page's one state. The address is this state in words, and all that is shown follows from it.

// Changes that several views make.
const UNZOOMED = { zoom: [], zoomsCallers: false, step: null };
const UNJOINED = { ...UNZOOMED, joined: NO_FUNCTION };
const picking = (picked) => ({ picked, line: 0 });

class Store {
	#gesture = null;

	// @show(state) is called after each change.
	constructor(profile, show) {
		this.profile = profile;
		this.show = show;
		const members = Object.entries(stateMembers(profile));
		this.members = members.map(([name, [key, form]]) => ({ name, key, ...form }));
		this.initial = Object.fromEntries(this.members.map(({ name, initial }) => [name, initial]));
		// The theme is the reader's own, so it stays out of the address.
		this.state = {
			...this.initial,
			isDark: matchMedia("(prefers-color-scheme: dark)").matches,
		};
		addEventListener("popstate", () => this.follow());
	}

	// Take the state from the address.
	follow() {
		const given = new URLSearchParams(location.hash.slice(1));
		const next = { ...this.initial };
		for (const { name, key, read } of this.members)
			if (given.has(key)) next[name] = read(given.get(key)) ?? next[name];
		this.#gesture = null;
		this.#become(next);
		this.show(this.state);
	}

	// Changes in a row that name the same @gesture, such as typing, are one step of the history.
	set(changes, gesture = null) {
		const before = this.address();
		this.#become(changes);
		if (this.address() !== before) {
			try {
				const method = gesture && gesture === this.#gesture ? "replaceState" : "pushState";
				history[method](null, "", location.href.split("#")[0] + this.address());
			} catch {
				// A sandboxed frame has no history, and the page works without.
			}
			this.#gesture = gesture;
		}
		this.show(this.state);
	}

	#become(changes) {
		const next = { ...this.state, ...changes };
		next.range = tidyRange(this.profile, next.range);
		if (!next.search.trim()) next.step = null;
		if (!this.profile.events[next.event].isWallClock) next.wait = "";
		// An equal value stays the same object, which tells the scene that nothing needs redoing.
		for (const { name, write } of this.members)
			if (write(next[name]) === write(this.state[name])) next[name] = this.state[name];
		this.state = Object.freeze(next);
	}

	address() {
		const words = new URLSearchParams();
		for (const { name, key, initial, write } of this.members)
			if (write(this.state[name]) !== write(initial)) words.set(key, write(this.state[name]));
		return `#${words}`.replace(/%2F|%3A|%7E/g, decodeURIComponent).replace(/^#$/, "");
	}
}
