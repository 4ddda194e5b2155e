// Numbers as people read them.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const grouped = new Intl.NumberFormat("en-US", { maximumFractionDigits: 6 }).format;
const percent = (part, whole) => `${(whole ? (100 * part) / whole : 0).toFixed(2)}%`;
const plural = (count, noun) => `${grouped(count)} ${count === 1 ? noun.replace(/s$/, "") : noun}`;
const powerOfTenBelow = (number) => 10 ** Math.floor(Math.log10(number));

const TIME_UNITS = [
	[1e9, "s"],
	[1e6, "ms"],
	[1e3, "µs"],
	[0, "ns"],
];

function duration(ns, digits = 4) {
	const [size, unit] = TIME_UNITS.find(([least]) => ns >= least);
	return `${grouped(Number((ns / (size || 1)).toPrecision(digits)))} ${unit}`;
}

// A time since the start, with all the digits that tell it from its neighbours.
const instant = (ns) => (ns ? duration(ns, 12) : "0");
const interval = ({ from, to }) => `${instant(from)} – ${instant(to)}`;

function amount(weight, event) {
	const value = weight / event.scale;
	return event.unit === "nanoseconds" ? duration(value) : plural(value, event.unit);
}

function amountWithSamples(weight, samples, event) {
	const counted = samples && event.unit !== "samples" ? ` in ${plural(samples, "samples")}` : "";
	return amount(weight, event) + counted;
}
