#include "view/flame/palette.h"

#include <math.h>

const struct swatch swatches[SWATCH_COUNT] = {
	[FLAME_USER] = { "user", { 27, 94, 68 }, 18 },
	[FLAME_KERNEL] = { "kernel", { 262, 70, 78 }, 10 },
	[FLAME_INLINED] = { "inlined", { 178, 42, 76 }, 6 },
	[FLAME_JIT] = { "jit", { 105, 50, 68 }, 14 },
	[FLAME_LANGUAGE(LANGUAGE_PYTHON)] = { "Python", { 145, 52, 64 }, 10 },
	[FLAME_LANGUAGE(LANGUAGE_JAVA)] = { "Java", { 88, 55, 62 }, 10 },
	[FLAME_LANGUAGE(LANGUAGE_JAVASCRIPT)] = { "JavaScript", { 66, 70, 58 }, 6 },
	[FLAME_LANGUAGE(LANGUAGE_RUBY)] = { "Ruby", { 305, 55, 78 }, 8 },
	[FLAME_TRUNCATED] = { "truncated", { 335, 90, 70 } },
	[FLAME_COMMAND] = { "command", { 215, 14, 82 } },
	[SWATCH_OFF_CPU] = { "off CPU", { 208, 75, 76 } },
	[SWATCH_MORE] = { "more", { 4, 90, 62 } },
	[SWATCH_LESS] = { "less", { 210, 85, 62 } },
	[SWATCH_UNCHANGED] = { "unchanged", { 215, 10, 86 } },
};

const struct hsl reason_colors[WAIT_REASONS] = {
	[WAIT_OTHER] = { 215, 20, 72 }, [WAIT_RUNNING] = { 27, 94, 68 },
	[WAIT_CPU] = { 52, 80, 66 },	[WAIT_LOCK] = { 208, 85, 66 },
	[WAIT_PIPE] = { 186, 70, 60 },	[WAIT_NET] = { 156, 55, 60 },
	[WAIT_DISK] = { 232, 80, 76 },	[WAIT_POLL] = { 196, 60, 84 },
	[WAIT_SLEEP] = { 208, 75, 78 }, [WAIT_CHILD] = { 130, 35, 78 },
	[WAIT_FAULT] = { 296, 55, 72 }, [WAIT_THROTTLED] = { 355, 80, 72 },
};

/** A number from -@spread to @spread. Unlike base/containers/hash.h, it is the same in every
 * release. */
static int scatter(const char *name, int spread)
{
	uint32_t hash = 2166136261;
	for (; *name; name++)
		hash = (hash ^ (uint8_t)*name) * 16777619;
	return (int)((hash >> 8) % (2 * spread + 1)) - spread;
}

struct hsl function_color(const struct flame_function *function)
{
	struct hsl color = swatches[function->kind].color;
	int spread = swatches[function->kind].hue_spread;
	if (spread) {
		const char *group = *function->module ? function->module : function->name;
		color.hue += scatter(group, spread * 2 / 3) + scatter(function->name, spread / 3);
		color.lightness += scatter(function->name, 5);
	}
	return color;
}

struct hsl change_color(uint64_t old, uint64_t new)
{
	struct hsl color = swatches[new > old ? SWATCH_MORE : SWATCH_LESS].color;
	color.lightness += (int)lround(28.0 * (double)min(old, new) / (double)max(old, new));
	return color;
}
