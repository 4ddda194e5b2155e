// Colours. Those of frames come from palette.c, for the page and the picture to agree.

class Palette {
	isDark = null;

	constructor(profile) {
		this.profile = profile;
	}

	show({ state: { isDark } }) {
		if (isDark === this.isDark) return;
		this.isDark = document.documentElement.classList.toggle("dark", isDark);
		const style = getComputedStyle(document.documentElement);
		this.theme = Object.fromEntries(
			["paper", "line", "ink", "faint", "accent", "accent-wash"].map((name) => [
				name,
				style.getPropertyValue(`--${name}`),
			]),
		);
		this.functionColors = [];
	}

	hsl([hue, saturation, lightness]) {
		return this.isDark
			? `hsl(${hue} ${saturation * 0.8}% ${lightness - 12}%)`
			: `hsl(${hue} ${saturation}% ${lightness}%)`;
	}

	named(name) {
		return this.hsl(this.profile.colors[name]);
	}

	ofActivity(activity) {
		return activity < FIRST_WAIT
			? this.named(KIND_NAMES[activity])
			: this.hsl(this.profile.reasons[activity - FIRST_WAIT].color);
	}

	ofFrame(frame, { selection }) {
		const { kinds, names, compared, functionColors } = this.profile;
		const { id } = frame;
		if (compared && kinds[id] !== Kind.truncated)
			return this.ofChange(frame.sum, selection.isSignificant(frame.sum));
		if (id === NO_FUNCTION || names[id].startsWith("[woken by ")) return this.named("command");
		if (
			selection.total.offCpu &&
			kinds[id] < Kind.truncated &&
			frame.sum.offCpu > frame.sum.weight / 2
		)
			return this.ofActivity(FIRST_WAIT + frame.sum.mainReason);
		return (this.functionColors[id] ??= this.hsl(functionColors.slice(3 * id, 3 * id + 3)));
	}

	ofChange(sum, isSignificant) {
		const change = (sum.weight - sum.oldWeight) / Math.max(sum.weight, sum.oldWeight);
		if (!isSignificant || !change) return this.named("unchanged");
		const [hue, saturation, lightness] = this.profile.colors[change > 0 ? "more" : "less"];
		return this.hsl([hue, saturation, lightness + 28 * (1 - Math.abs(change))]);
	}

	// [name, colour] for each that the selection can show.
	legend({ selection: { total }, functions }) {
		const { compared, kinds, reasons } = this.profile;
		if (compared)
			return [
				["more", this.named("more")],
				["less", this.named("less")],
				["unchanged, or within noise", this.named("unchanged")],
			];
		const used = new Set(functions.map(({ id }) => kinds[id]));
		return [
			...KIND_NAMES.filter(
				(name) =>
					used.has(Kind[name]) && (total.weight > total.offCpu || name === "truncated"),
			).map((name) => [name, this.named(name)]),
			...total.waits.flatMap((_, id) => [
				[`waiting: ${reasons[id].name}`, this.hsl(reasons[id].color)],
			]),
		];
	}
}
