// The members of the state, and their words in the address.
//
// A form is { initial, write(value), read(text) }. A text that means nothing in this profile reads
// as undefined, and leaves the initial value.

const known = (position) => (position < 0 ? undefined : position);

const Form = {
	text: { initial: "", write: String, read: String },
	flag: (isOffered = true) => ({
		initial: false,
		write: (isSet) => (isSet ? "1" : ""),
		read: (text) => isOffered && text === "1",
	}),
	number: (initial) => ({
		initial,
		write: String,
		read: (text) => (/^\d{1,9}$/.test(text) ? Number(text) : undefined),
	}),
	choice: (initial, others) => ({
		initial,
		write: String,
		read: (text) => (others.includes(text) ? text : undefined),
	}),
	// A position in @words, where null stands for what cannot be chosen.
	id: (initial, words) => ({
		initial,
		write: (id) => words[id] ?? "",
		read: (text) => known(words.indexOf(text)),
	}),
	list: ({ write, read }) => ({
		initial: [],
		write: (items) => items.map(write).join("/"),
		read: (text) => text.split("/").flatMap((word) => read(word) ?? []),
	}),
	// In seconds.
	range: (profile) => ({
		initial: null,
		write: (range) => (range ? `${range.from / 1e9}-${range.to / 1e9}` : ""),
		read(text) {
			const [from, to] = text.split("-").map((seconds) => Math.round(seconds * 1e9));
			return tidyRange(profile, { from, to });
		},
	}),
};

// { member: [its key in the address, its form] }
function stateMembers(profile) {
	const { events, modules, reasonsSeen, compared } = profile;
	const hasTime = profile.durationNs > 0;
	const eventWords = distinct(events.map(({ name, isEmpty }) => (isEmpty ? null : name)));
	const moduleWords = modules.map((name) => name.replace(/[%/]/g, encodeURIComponent) || null);
	const aFunction = Form.id(NO_FUNCTION, functionWords(profile));
	return {
		// Which samples count.
		event: ["event", Form.id(profile.firstEvent, eventWords)],
		wait: ["wait", Form.choice("", ["on", "off", ...reasonsSeen.map(({ name }) => name)])],
		thread: ["thread", Form.choice("", [...profile.threadChoices.keys()])],
		range: ["range", Form.range(profile)],
		// What their stacks become.
		hidden: ["hide", Form.list(aFunction)],
		hiddenModules: ["hide-binary", Form.list(Form.id(null, moduleWords))],
		foldsRecursion: ["fold", Form.flag()],
		// The graph.
		view: ["view", Form.choice("flames", hasTime ? ["inverted", "time"] : ["inverted"])],
		byWeight: ["heaviest", Form.flag()],
		byOld: ["old", Form.flag(compared)],
		joined: ["join", aFunction],
		zoom: ["zoom", Form.list(aFunction)],
		zoomsCallers: ["callers", Form.flag()],
		search: ["search", Form.text],
		step: ["match", Form.number(null)], // Null leaves it to the layout.
		// The rest.
		showsHeat: ["heat", Form.flag(hasTime)],
		hidesPanel: ["no-table", Form.flag()],
		sort: ["sort", Form.choice(compared ? "change" : "self", ["self", "total", "name"])],
		isReversed: ["reverse", Form.flag()],
		picked: ["function", aFunction],
		tab: ["tab", Form.choice("calls", ["source", "instructions"])],
		line: ["line", Form.number(0)],
	};
}

// Ranges are whole ticks within the recording, and null is all of it.
function tidyRange({ tickNs, durationNs }, range) {
	const from = Math.max(Math.floor(range?.from / tickNs) * tickNs, 0);
	const to = Math.min(Math.ceil(range?.to / tickNs) * tickNs, durationNs);
	return from < to && to - from < durationNs ? { from, to } : null;
}

// Short, and the same in any page that has the function: its name, or the start of it and a hash.
function functionWords(profile) {
	const uses = new Map();
	profile.names.forEach((name) => uses.set(name, (uses.get(name) ?? 0) + 1));
	const wordOf = (name, id) => {
		if (uses.get(name) === 1 && /^[\w.:]{1,32}$/.test(name)) return name;
		const whole = `${name} ${profile.originOf(id)}`;
		let hash = 0;
		for (let at = 0; at < whole.length; at++)
			hash = Math.imul(hash ^ whole.charCodeAt(at), 16777619);
		return `${name.slice(0, 16).replace(/[^\w.:]/g, "")}~${(hash >>> 0).toString(36)}`;
	};
	return distinct(profile.names.map(wordOf));
}

function distinct(words) {
	const taken = new Set();
	return words.map((word) => {
		while (word !== null && taken.has(word)) word += "~";
		taken.add(word);
		return word;
	});
}
