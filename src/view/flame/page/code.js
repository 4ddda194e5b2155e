// The weights of one function's lines and instructions, in the selection.

// By site, { self, total }. The function's own site stands for the samples that have no line.
function weighSites(profile, selection, stacks, id) {
	const { tallies, functionOfSite, code } = profile;
	const callsIn = new Array(profile.stackCount).fill(null); // Its sites, outermost first.
	const endsIn = new Uint8Array(profile.stackCount);
	const weights = new Map();
	profile.eachStack((stack, sites, depth) => {
		if (!selection.weight[stack]) return;
		endsIn[stack] = sites[depth - 1] === id;
		for (let at = 0; at < depth - 1; at++)
			if (functionOfSite[sites[at]] === id) (callsIn[stack] ??= []).push(sites[at]);
	});
	const of = (site) => weights.get(site) ?? weights.set(site, { self: 0, total: 0 }).get(site);
	callsIn.forEach((sites, stack) => {
		if (!sites) return;
		new Set(sites).forEach((site) => (of(site).total += selection.weight[stack]));
		// What it calls may be hidden.
		if (!endsIn[stack] && stacks.frames[stacks.leafAt(stack)] === id)
			of(sites.at(-1)).self += selection.weight[stack];
	});
	for (let tally = 0; tally < tallies.count; tally++) {
		const stack = tallies.stack[tally];
		const spot = tallies.spot[tally];
		const weight = selection.ofTally[tally];
		if (!endsIn[stack] || weight === LEFT_OUT) continue;
		const site = spot ? code.spotSites[spot] : id;
		of(site).self += weight;
		if (!callsIn[stack]?.includes(site)) of(site).total += weight;
	}
	return weights;
}

// { files, unplaced }. A file is { path, unread, hasChanged, lines }, the heaviest first, and a line
// is { number, text, self, total }. What has no line is unplaced: { self, total }, or undefined.
function sourceOf(profile, selection, stacks, id) {
	const { code, names } = profile;
	const weights = weighSites(profile, selection, stacks, id);
	const files = new Map();
	const fileOf = (file) =>
		files.get(file) ??
		files.set(file, { path: code.files[file], lines: new Map(), total: 0 }).get(file);
	const lineOf = ({ lines }, number) =>
		lines.get(number) ?? lines.set(number, { number, self: 0, total: 0 }).get(number);

	for (const { file, unread, hasChanged, text } of code.sources.filter(
		(each) => each.function === id,
	)) {
		Object.assign(fileOf(file), { unread, hasChanged });
		for (let at = 0; at < text.length; at += 2)
			lineOf(fileOf(file), text[at]).text = text[at + 1];
	}
	for (const [site, weight] of weights) {
		if (site === id) continue;
		const [, file, number] = code.lines[site - names.length];
		Object.assign(lineOf(fileOf(file), number), weight);
		fileOf(file).total += weight.total;
	}
	return {
		files: [...files.values()]
			.sort((a, b) => b.total - a.total)
			.map((file) => ({
				...file,
				lines: [...file.lines.values()].sort((a, b) => a.number - b.number),
			})),
		unplaced: weights.get(id),
	};
}

// The listings of the function, with each instruction's .self. An inlined function has none of its
// own: it gets its instructions in those of its holders.
function instructionsOf(profile, selection, id) {
	const { tallies, code, names } = profile;
	const ofSpot = new Float64Array(code.spotSites.length);
	for (let tally = 0; tally < tallies.count; tally++)
		if (selection.ofTally[tally] > 0) ofSpot[tallies.spot[tally]] += selection.ofTally[tally];
	const weighed = (instruction) => ({
		...instruction,
		self: (instruction.spots ?? []).reduce((sum, spot) => sum + ofSpot[spot], 0),
	});

	if (profile.kinds[id] !== Kind.inlined)
		return code.listings
			.filter((listing) => listing.function === id)
			.map((listing) => ({ ...listing, instructions: listing.instructions.map(weighed) }));
	const isOwn = (instruction) => instruction?.inlined === names[id];
	// The lines of a listing are its holder's.
	const ownPart = ({ offset, text, spots, followsGap }, before) =>
		weighed({ offset, text, spots, followsGap: followsGap || (text && !isOwn(before)) });
	const ownOf = (all) =>
		all.flatMap((each, at) => (isOwn(each) ? ownPart(each, all[at - 1]) : []));
	return code.listings
		.filter((listing) => profile.moduleOf[listing.function] === profile.moduleOf[id])
		.map((listing) => ({ ...listing, instructions: ownOf(listing.instructions) }))
		.filter(({ instructions }) => instructions.some(({ spots }) => spots));
}
