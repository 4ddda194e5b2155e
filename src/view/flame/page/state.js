// The page's one state. The address is this state in words, and all that is shown follows from it.

const UNZOOMED = { zoom: [], zoomsCallers: false, step: null };
const UNJOINED = { ...UNZOOMED, joined: NO_FUNCTION };

// Words for the functions in an address: short, and the same in any page that has the function.
function functionWords(profile) {
	const uses = new Map(),
		taken = new Set();
	profile.names.forEach((name) => uses.set(name, (uses.get(name) ?? 0) + 1));
	return profile.names.map((name, id) => {
		let word = name;
		if (uses.get(name) > 1 || !/^[\w.:]{1,32}$/.test(name)) {
			const whole = `${name} ${profile.originOf(id)}`;
			let hash = 0;
			for (let at = 0; at < whole.length; at++)
				hash = Math.imul(hash ^ whole.charCodeAt(at), 16777619);
			word = `${name.slice(0, 16).replace(/[^\w.:]/g, "")}~${(hash >>> 0).toString(36)}`;
		}
		while (taken.has(word)) word += "~";
		taken.add(word);
		return word;
	});
}

// Ranges are whole ticks within the recording, and null is all of it.
function tidyRange({ tickNs, durationNs }, range) {
	const from = Math.max(Math.floor(range?.from / tickNs) * tickNs, 0);
	const to = Math.min(Math.ceil(range?.to / tickNs) * tickNs, durationNs);
	return from < to && to - from < durationNs ? { from, to } : null;
}

// For each member of the state: its name in the address, its initial value, and how it is written
// and read. A text that means nothing in this profile reads as undefined.
function stateFields(profile) {
	const { events, modules, compared, durationNs } = profile,
		words = functionWords(profile);
	const known = (position) => (position < 0 ? undefined : position);
	const flag = (isOffered = true) => ({
		initial: false,
		write: (is) => (is ? "1" : ""),
		read: (text) => isOffered && text === "1",
	});
	const choice = (initial, ...others) => ({
		initial,
		write: String,
		read: (text) => (others.includes(text) ? text : undefined),
	});
	const number = (initial) => ({
		initial,
		write: String,
		read: (text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined),
	});
	const list = ({ write, read }) => ({
		initial: [],
		write: (items) => items.map(write).join("/"),
		read: (text) =>
			text
				.split("/")
				.map(read)
				.filter((item) => item !== undefined),
	});
	const aFunction = {
		initial: NO_FUNCTION,
		write: (id) => words[id] ?? "",
		read: (text) => known(words.indexOf(text)),
	};
	const aModule = {
		write: (id) => modules[id].replace(/[%/]/g, encodeURIComponent),
		read: (text) =>
			text ? known(modules.findIndex((_, id) => aModule.write(id) === text)) : undefined,
	};
	const eventWord = (id) =>
		events[id].name +
		(events.findIndex(({ name }) => name === events[id].name) < id ? `~${id}` : "");
	const waits = events.some(({ isWallClock }) => isWallClock)
		? ["on", "off", ...profile.reasonsSeen.map(({ name }) => name)]
		: [];

	return {
		// Which samples count.
		event: {
			key: "event",
			initial: profile.firstEvent,
			write: eventWord,
			read: (text) =>
				known(events.findIndex(({ isEmpty }, id) => eventWord(id) === text && !isEmpty)),
		},
		wait: { key: "wait", ...choice("", ...waits) },
		thread: {
			key: "thread",
			initial: "",
			write: String,
			read: (text) => (profile.threadChoices.has(text) ? text : undefined),
		},
		range: {
			key: "range",
			initial: null,
			write: (range) => (range ? [range.from, range.to].map((ns) => ns / 1e9).join("-") : ""),
			read(text) {
				const [from, to] = text.split("-").map((seconds) => Math.round(seconds * 1e9));
				return tidyRange(profile, { from, to });
			},
		},
		// What their stacks become.
		hidden: { key: "hide", ...list(aFunction) },
		hiddenModules: { key: "hide-binary", ...list(aModule) },
		foldsRecursion: { key: "fold", ...flag() },
		// The graph.
		view: { key: "view", ...choice("flames", "inverted", durationNs && "time") },
		byWeight: { key: "heaviest", ...flag() },
		byOld: { key: "old", ...flag(compared) },
		joined: { key: "join", ...aFunction },
		zoom: { key: "zoom", ...list(aFunction) },
		zoomsCallers: { key: "callers", ...flag() },
		search: { key: "search", initial: "", write: String, read: String },
		step: { key: "match", ...number(null) }, // Null leaves it to the layout.
		// The rest.
		showsHeat: { key: "heat", ...flag(durationNs > 0) },
		hidesPanel: { key: "no-table", ...flag() },
		sort: { key: "sort", ...choice(compared ? "change" : "self", "self", "total", "name") },
		isReversed: { key: "reverse", ...flag() },
		picked: { key: "function", ...aFunction },
		tab: { key: "tab", ...choice("calls", "source", "instructions") },
		line: { key: "line", ...number(0) },
	};
}

class Store {
	#gesture = null;

	// @show(state) is called after each change.
	constructor(profile, show) {
		this.profile = profile;
		this.show = show;
		this.fields = Object.entries(stateFields(profile));
		this.initial = Object.fromEntries(
			this.fields.map(([name, { initial }]) => [name, initial]),
		);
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
		this.#gesture = null;
		this.#become(
			Object.fromEntries(
				this.fields.map(([name, { key, initial, read }]) => [
					name,
					(given.has(key) ? read(given.get(key)) : undefined) ?? initial,
				]),
			),
		);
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
		for (const [name, { write }] of this.fields)
			if (write(next[name]) === write(this.state[name])) next[name] = this.state[name];
		this.state = Object.freeze(next);
	}

	address() {
		const pairs = this.fields
			.filter(([name, { initial, write }]) => write(this.state[name]) !== write(initial))
			.map(([name, { key, write }]) => [key, write(this.state[name])]);
		return pairs.length
			? `#${new URLSearchParams(pairs)}`.replace(/%2F|%3A|%7E/g, decodeURIComponent)
			: "";
	}
}
