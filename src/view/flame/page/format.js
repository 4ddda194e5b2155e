// Arithmetic, and numbers as people read them.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const heaviest = (items, weigh) =>
	items.reduce((best, item) => (!best || weigh(item) > weigh(best) ? item : best), null);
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

const SIZE_UNITS = [
	[1e12, "TB"],
	[1e9, "GB"],
	[1e6, "MB"],
	[1e3, "kB"],
	[0, "B"],
];

function byteSize(bytes) {
	const [size, unit] = SIZE_UNITS.find(([least]) => bytes >= least);
	return `${grouped(Number((bytes / (size || 1)).toPrecision(4)))} ${unit}`;
}

// A time since the start, with all the digits that tell it from its neighbours.
const instant = (ns) => (ns ? duration(ns, 12) : "0");
const interval = ({ from, to }) => `${instant(from)} – ${instant(to)}`;

function amount(weight, event) {
	const value = weight / event.scale;
	return event.unit === "nanoseconds"
		? duration(value)
		: event.countsBlocks
			? byteSize(value)
			: plural(value, event.unit);
}

function amountWithSamples(weight, samples, event) {
	const counted =
		samples && event.unit !== "samples"
			? ` in ${plural(samples, event.countsBlocks ? "blocks" : "samples")}`
			: "";
	return amount(weight, event) + counted;
}
