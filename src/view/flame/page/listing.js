// The tabs of source lines and of instructions.

const FOR_TEXT = "For the text, make the page with --source.";

const gapRow = () => element("tr", { className: "gap" }, element("td", { colSpan: 4 }, "⋯"));
const heaviestOf = (items, weigh) =>
	items.reduce((best, item) => (!best || weigh(item) > weigh(best) ? item : best), null);

// Lines have only the new profile's weights. Most have none, and stay blank.
function weightCell(scene, size, most) {
	return size
		? shareCell(scene, size, scene.selection.total.weight, most)
		: element("td", { className: "share" });
}

function columnsRow(...titles) {
	return element(
		"tr",
		{ className: "columns" },
		...titles.map((title) => element("td", {}, title)),
	);
}

function notesFor({ profile, state }) {
	return [
		...(profile.code.hasText ? [] : [noteRow(FOR_TEXT)]),
		...(state.byOld ? [noteRow("These are the new profile's weights.")] : []),
	];
}

function sourceTab(page) {
	const { scene, profile } = page,
		{ files, unplaced } = scene.sourceOfPicked,
		{ picked, line: marked } = scene.state;
	if (!files.length) return { rows: [noteRow(whyNoLines(scene))] };
	const most = scene.aroundPicked.total.weight,
		share = (size) => percent(size, scene.selection.total.weight);
	const rows = [columnsRow("Self", "Total", "Line", ""), ...notesFor(scene)],
		weighed = [];
	for (const { path, unread, hasChanged, lines } of files) {
		rows.push(headingRow(path));
		if (unread)
			rows.push(
				noteRow(
					`It could not be read: ${unread}. If the tree is elsewhere, give --prefix.`,
				),
			);
		if (hasChanged)
			rows.push(
				noteRow(
					"This file is newer than the code that ran, so its lines may be the wrong ones.",
				),
			);
		const indent = commonIndent(lines);
		lines.forEach(({ number, text, self, total }, at) => {
			if (at && text !== undefined && number > lines[at - 1].number + 1) rows.push(gapRow());
			const row = element(
				"tr",
				{ className: number === marked ? "marked" : "", weight: total },
				weightCell(scene, self, most),
				weightCell(scene, total, most),
				element("td", { className: "number" }, number),
				element("td", { className: "code" }, text?.slice(indent) ?? ""),
			);
			if (total)
				weighed.push(
					Object.assign(row, {
						tabIndex: -1,
						subject: {
							name: `${path}:${number}`,
							figures: [
								`self ${share(self)}`,
								`total ${share(total)}`,
								amount(total, scene.event),
							],
						},
						activate: hasInstructions(profile, picked)
							? () => page.set({ tab: "instructions", line: number })
							: null,
					}),
				);
			rows.push(row);
		});
	}
	if (unplaced)
		rows.push(
			element(
				"tr",
				{},
				weightCell(scene, unplaced.self, most),
				weightCell(scene, unplaced.total, most),
				element("td", { colSpan: 2, className: "noise" }, "without a line"),
			),
		);
	return {
		rows,
		first:
			weighed.find((row) => row.className === "marked") ??
			heaviestOf(weighed, (row) => row.weight),
	};
}

function commonIndent(lines) {
	return lines.reduce(
		(least, { text }) => (text?.trim() ? Math.min(least, text.search(/\S/)) : least),
		Infinity,
	);
}

function whyNoLines({ profile, state: { picked }, aroundPicked: { total } }) {
	if (!total.weight) return "It has no samples here.";
	if (!profile.moduleName(picked)) return "It has no source.";
	return (
		"No lines are known. The page has those of functions with a thousandth of the weight or more, " +
		"if they were built with -g or their debug package is installed."
	);
}

function hasInstructions({ code, kinds, names }, id) {
	return code.listings.some((listing) =>
		kinds[id] === Kind.inlined
			? listing.instructions.some(({ inlined }) => inlined === names[id])
			: listing.function === id,
	);
}

function instructionsTab(page) {
	const { scene, profile } = page,
		{ picked, line: marked } = scene.state,
		isInlined = profile.kinds[picked] === Kind.inlined;
	const listings = instructionsOf(profile, scene.selection, picked);
	if (!listings.length)
		return {
			rows: [
				noteRow(
					"The page has the instructions of native functions that run for a thousandth of the weight or more.",
				),
			],
		};
	const most = heaviestOf(
		listings.flatMap(({ instructions }) => instructions),
		({ self }) => self,
	).self;
	const texts = new Map(
		scene.sourceOfPicked.files[0]?.lines.map(({ number, text }) => [number, text]),
	);
	const rows = [columnsRow("Share", "Offset", ""), ...notesFor(scene)],
		weighed = [];
	for (const { function: holder, problem, instructions } of listings) {
		if (isInlined || listings.length > 1) rows.push(headingRow(`In ${profile.names[holder]}`));
		if (problem) rows.push(noteRow(problem));
		instructions.forEach(({ offset, text, self, line, inlined, followsGap }, at) => {
			const before = instructions[at - 1],
				place = `+0x${offset.toString(16)}`;
			if (followsGap) rows.push(gapRow());
			if (line && !isInlined && line !== before?.line)
				rows.push(
					element(
						"tr",
						{ className: "origin" },
						element("td"),
						element("td", { className: "number" }, `line ${line}`),
						element("td", { className: "code" }, texts.get(line)?.trim() ?? ""),
					),
				);
			const row = element(
				"tr",
				{ className: line === marked && !isInlined ? "marked" : "", weight: self },
				weightCell(scene, self, most),
				element("td", { className: "number" }, place),
				element(
					"td",
					{ className: "code" },
					text ?? "",
					element("small", {}, inlined && !isInlined ? `in ${inlined}` : ""),
				),
			);
			if (self || row.className)
				weighed.push(
					Object.assign(row, {
						tabIndex: -1,
						subject: {
							name: profile.names[holder] + place,
							figures: [
								percent(self, scene.selection.total.weight),
								amount(self, scene.event),
							],
						},
						activate: () =>
							page.set({ tab: "source", line: isInlined ? 0 : (line ?? 0) }),
					}),
				);
			rows.push(row);
		});
	}
	const chosen = weighed.filter((row) => row.className === "marked");
	return { rows, first: heaviestOf(chosen.length ? chosen : weighed, (row) => row.weight) };
}
