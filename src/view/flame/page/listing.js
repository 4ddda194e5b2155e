// The tabs of source lines and of instructions. Their weights are always the new profile's.

const NOTES = {
	noText: "For the text, make the page with --source.",
	notOld: "These are the new profile's weights.",
	changed: "This file is newer than the code that ran, so its lines may be the wrong ones.",
	unread: (why) => `It could not be read: ${why}. If the tree is elsewhere, give --prefix.`,
	noSamples: "It has no samples here.",
	noSource: "It has no source.",
	noLines:
		"No lines are known. The page has those of functions with 0.1% of the weight or more, " +
		"if they were built with -g or their debug package is installed.",
	noInstructions:
		"The page has the instructions of native functions that run for 0.1% or more themselves.",
};

function* startOfListing({ profile, state }, ...titles) {
	yield tr("columns", ...titles.map((title) => td("", title)));
	if (!profile.code.hasText) yield wideRow("note", NOTES.noText);
	if (state.byOld) yield wideRow("note", NOTES.notOld);
}

// Most lines have no weight, and stay blank.
function weightCell(scene, size, most) {
	return size ? shareCell(scene, size, scene.selection.total.weight, most) : td("share");
}

// A listing starts at its heaviest row: among the marked ones, if there are any.
function listing(rows) {
	const stops = rows.filter((row) => row.subject);
	const marked = stops.filter((row) => row.className === "marked");
	return { rows, first: heaviest(marked.length ? marked : stops, (row) => row.weight) };
}

function sourceTab(page) {
	const { scene, profile } = page;
	if (scene.sourceOfPicked.files.length) return listing([...sourceRows(page)]);
	if (!scene.aroundPicked.total.weight) return listing([wideRow("note", NOTES.noSamples)]);
	const hasBinary = profile.moduleName(scene.state.picked);
	return listing([wideRow("note", hasBinary ? NOTES.noLines : NOTES.noSource)]);
}

function* sourceRows(page) {
	const { scene } = page;
	const { files, unplaced } = scene.sourceOfPicked;
	const leadsOn = instructionsOf(page.profile, scene.selection, scene.state.picked).length > 0;
	yield* startOfListing(scene, "Self", "Total", "Line", "");
	for (const { path, unread, hasChanged, lines } of files) {
		yield wideRow("heading", path);
		if (unread) yield wideRow("note", NOTES.unread(unread));
		if (hasChanged) yield wideRow("note", NOTES.changed);
		const indent = commonIndent(lines);
		for (const [at, line] of lines.entries()) {
			if ("text" in line && line.number > lines[at - 1]?.number + 1)
				yield wideRow("gap", "⋯");
			yield lineRow(page, { ...line, path, text: line.text?.slice(indent) ?? "" }, leadsOn);
		}
	}
	if (unplaced)
		yield tr("", ...lineWeights(scene, unplaced), td(""), td("noise", "without a line"));
}

function lineWeights(scene, { self, total }) {
	return [self, total].map((size) => weightCell(scene, size, scene.aroundPicked.total.weight));
}

function lineRow(page, line, leadsOn) {
	const { scene } = page;
	const { path, number, text, self, total } = line;
	const share = (size) => percent(size, scene.selection.total.weight);
	const row = tr(number === scene.state.line ? "marked" : "");
	row.append(...lineWeights(scene, line), td("number", number), td("code", text));
	if (!total) return row;
	const figures = [`self ${share(self)}`, `total ${share(total)}`, amount(total, scene.event)];
	const open = () => page.set({ tab: "instructions", line: number });
	row.weight = total;
	return asStop(row, { name: `${path}:${number}`, figures }, leadsOn ? open : null);
}

function commonIndent(lines) {
	const indents = lines.map(({ text = "" }) => text.search(/\S/)).filter((at) => at >= 0);
	return indents.reduce((a, b) => Math.min(a, b), Infinity);
}

function instructionsTab(page) {
	const listings = instructionsOf(page.profile, page.scene.selection, page.scene.state.picked);
	if (!listings.length) return listing([wideRow("note", NOTES.noInstructions)]);
	return listing([...instructionRows(page, listings)]);
}

function* instructionRows(page, listings) {
	const { scene, profile } = page;
	const all = listings.flatMap(({ instructions }) => instructions);
	const most = heaviest(all, ({ self }) => self).self;
	const lines = scene.sourceOfPicked.files[0]?.lines ?? [];
	const texts = new Map(lines.map(({ number, text }) => [number, text?.trim()]));
	yield* startOfListing(scene, "Share", "Offset", "");
	for (const { function: holder, problem, instructions } of listings) {
		const name = profile.names[holder];
		if (holder !== scene.state.picked || listings.length > 1)
			yield wideRow("heading", `In ${name}`);
		if (problem) yield wideRow("note", problem);
		for (const [at, instruction] of instructions.entries()) {
			const { line, followsGap } = instruction;
			if (followsGap) yield wideRow("gap", "⋯");
			if (line && line !== instructions[at - 1]?.line)
				yield tr(
					"origin",
					td(""),
					td("number", `line ${line}`),
					td("code", texts.get(line) ?? ""),
				);
			yield instructionRow(page, name, instruction, most);
		}
	}
}

function instructionRow(page, holder, { offset, text = "", self, line = 0, inlined }, most) {
	const { scene } = page;
	const place = `+0x${offset.toString(16)}`;
	const isMarked = line && line === scene.state.line;
	const code = td("code", text, small(inlined ? `in ${inlined}` : ""));
	const row = tr(
		isMarked ? "marked" : "",
		weightCell(scene, self, most),
		td("number", place),
		code,
	);
	if (!self && !isMarked) return row;
	const figures = [percent(self, scene.selection.total.weight), amount(self, scene.event)];
	row.weight = self;
	return asStop(row, { name: holder + place, figures }, () => page.set({ tab: "source", line }));
}
