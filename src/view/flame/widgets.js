// Small things that the graph, the timeline and the table share.

const byId = (id) => document.getElementById(id);
const themeColor = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const grouped = (number) => number.toLocaleString("en-US", { maximumFractionDigits: 6 });
const percent = (part, whole) => `${(whole ? 100 * part / whole : 0).toFixed(2)}%`;
const plural = (count, noun) => `${grouped(count)} ${count === 1 ? noun.replace(/s$/, "") : noun}`;

// Children are nodes or strings, and a string only ever becomes text.
function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
}

function duration(ns) {
	const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([each]) => ns >= each) ?? [1, "ns"];
	return `${grouped(Number((ns / size).toPrecision(4)))} ${unit}`;
}

function amount(weight, event) {
	const value = weight / event.scale;
	return event.unit === "nanoseconds" ? duration(value) : plural(value, event.unit);
}

// Clears a canvas at the screen's resolution, and gives a context that draws in CSS pixels.
function freshContext(canvas) {
	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
	const context = canvas.getContext("2d");
	context.scale(devicePixelRatio, devicePixelRatio);
	context.textBaseline = "middle";
	return context;
}

// Colours come from flame.c, for both themes and the static picture to agree.
class Palette {
	constructor(profile) {
		this.profile = profile;
		this.dark = false;
	}

	hsl([hue, saturation, lightness]) {
		return this.dark ? `hsl(${hue} ${saturation * 0.8}% ${lightness - 12}%)` :
			`hsl(${hue} ${saturation}% ${lightness}%)`;
	}

	named(name) {
		return this.hsl(this.profile.colors[name]);
	}

	ofFunction(id) {
		return this.hsl(this.profile.functionColors.slice(3 * id, 3 * id + 3));
	}

	ofChange(sum, isSignificant) {
		const change = (sum.weight - sum.oldWeight) / Math.max(sum.weight, sum.oldWeight);
		if (!isSignificant || !change)
			return this.named("unchanged");
		const [hue, saturation, lightness] = this.profile.colors[change > 0 ? "more" : "less"];
		return this.hsl([hue, saturation, lightness + 28 * (1 - Math.abs(change))]);
	}
}
