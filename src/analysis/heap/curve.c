#include "analysis/heap/curve.h"

static struct heap_level higher(struct heap_level a, struct heap_level b)
{
	return heap_level_assured(b) > heap_level_assured(a) ? b : a;
}

static void halve(struct heap_curve *curve)
{
	for (size_t i = 0; i < curve->count; i += 2)
		curve->steps[i / 2] = higher(
			curve->steps[i], i + 1 < curve->count ? curve->steps[i + 1] : curve->last);
	curve->count = (curve->count + 1) / 2;
	curve->step_ns *= 2;
}

void heap_curve_add(struct heap_curve *curve, uint64_t time, struct heap_level level)
{
	if (!curve->count) {
		curve->start = time;
		curve->step_ns = 1024;
	}

	uint64_t elapsed = time - min(time, curve->start);
	while (elapsed / curve->step_ns >= CURVE_STEPS)
		halve(curve);
	while (curve->count <= elapsed / curve->step_ns)
		curve->steps[curve->count++] = curve->last;
	curve->steps[curve->count - 1] = higher(curve->steps[curve->count - 1], level);
	curve->last = level;
}
