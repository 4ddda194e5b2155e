// What the page says of the scene. A subject is what the status line and the tooltip describe:
// { id, name, origin, figures }. The id is there if it is a function, and the figures are strings.

function summaryOf({ event, selection: { total }, profile, state }) {
	const parts = [event.name, amountWithSamples(total.weight, total.samples, event)];
	const unit = state.byOld ? `the old ${event.unit}` : event.unit;
	if (event.isEstimate) parts.push("estimated by sampling");
	if (state.range && HEAP_RANGES[event.name]) parts.push(HEAP_RANGES[event.name]);
	if (profile.compared) parts.push(`was ${amount(total.oldWeight, event)}`);
	parts.push(`widths are ${state.view === "time" ? "elapsed time" : unit}`);
	return parts.join(" · ");
}

function matchedText({ matched, layout, measure, whole, selection, state }) {
	const { anywhere, inGraph, inZoom } = matched;
	if (inGraph[measure]) {
		const share = `${percent(inGraph[measure], whole)} matched`;
		if (layout.step)
			return `${share} · ${grouped(layout.step)} of ${grouped(layout.matchCount)}`;
		return inZoom ? `${share} · ${percent(inZoom[measure], whole)} in this zoom` : share;
	}
	if (anywhere[measure]) return "No match among these callers and callees";
	const [other, itsName] = state.byOld ? ["weight", "new"] : ["oldWeight", "old"];
	if (!anywhere[other]) return "No match";
	return `Only in the ${itsName} profile: ${percent(anywhere[other], selection.total[other])} of it`;
}

function whyEmpty({ profile, event, state, whole }) {
	const { thread, wait, range, joined, view } = state;
	if (whole && (joined === NO_FUNCTION || view === "time")) return "Every frame is hidden.";
	const conditions = [];
	if (thread) conditions.push(` in ${profile.threadChoices.get(thread).label}`);
	if (wait)
		conditions.push(
			wait === "on" || wait === "off" ? ` ${wait} the CPU` : ` waiting for: ${wait}`,
		);
	if (range) conditions.push(` in ${interval(range)}`);
	const what = whole ? profile.names[joined] : event.name;
	return `There are no samples of ${what}${conditions.join(",")}. Go Back, or press Reset.`;
}

function changeOf({ selection, event }, sum) {
	const change = sum.weight - sum.oldWeight;
	if (!change) return { text: "0", verdict: "noise" };
	const [sign, verdict] = change > 0 ? ["+", "worse"] : ["−", "better"];
	return {
		text: sign + amount(Math.abs(change), event),
		verdict: selection.isSignificant(sum) ? verdict : "noise",
	};
}

function ratioOf({ weight, oldWeight }) {
	if (weight && oldWeight) return `${(weight / oldWeight).toFixed(2)}×`;
	return weight ? "new" : "gone";
}

function figuresOf(scene, sum) {
	const { event, profile, state } = scene;
	const figures = [percent(sum[scene.measure], scene.whole)];
	if (state.byOld)
		figures.push(`${amountWithSamples(sum.oldWeight, sum.oldSamples, event)} before`);
	else figures.push(amountWithSamples(sum.weight, sum.samples, event));
	if (sum.offCpu) {
		const reason = profile.compared
			? ""
			: `, most for: ${profile.reasons[sum.mainReason].name}`;
		figures.push(`${amount(sum.offCpu, event)} off the CPU${reason}`);
	}
	if (profile.compared && (sum.weight || sum.oldWeight)) {
		const { text, verdict } = changeOf(scene, sum);
		const [when, other] = state.byOld ? ["now", sum.weight] : ["was", sum.oldWeight];
		figures.push(`${when} ${amount(other, event)}`);
		figures.push(`${text}, ${ratioOf(sum)}${verdict === "noise" ? ", within noise" : ""}`);
	}
	return figures;
}

function describeFunction({ profile }, id, figures) {
	const origin = id === NO_FUNCTION ? "" : profile.originOf(id);
	return { id, name: profile.nameOf(id), origin, figures };
}

function describeFrame(scene, frame) {
	const figures = [...figuresOf(scene, frame.sum), ...scene.layout.remarksOn(frame)];
	return describeFunction(scene, frame.id, figures);
}
