#include "analysis/heap/caveats.h"

#include <inttypes.h>
#include <stdio.h>

#include "process/place.h"

static void list_program(char *list, size_t size, const char *program)
{
	size_t length = strlen(list);

	if (!strstr(list, program) && length + strlen(", ") + strlen(program) < size)
		snprintf(list + length, size - length, "%s%s", length ? ", " : "", program);
}

void caveats_add(struct caveats *caveats, const struct stored_caveat *caveat)
{
	__auto_type spot = &caveats->spots[caveat->spot];

	if (caveat->spot == BLIND_TO_FREES) {
		caveats->doubt_since = spot->is_present ? min(caveats->doubt_since, caveat->time) :
							  caveat->time;
		caveats->doubt_until = max(caveats->doubt_until, caveat->until);
	}
	spot->is_present = true;
	spot->count += caveat->count;
	list_program(spot->programs, sizeof(spot->programs), caveat->program);
}

static void explain(enum blind_spot spot, uint64_t count, const char *programs,
		    struct notices *notices)
{
	switch (spot) {
	case BLIND_TO_SAMPLES:
		notice(notices,
		       "sonde fell behind and lost %" PRIu64
		       " heap samples, so the figures are too low: raise the SIZE of --heap",
		       count);
		break;
	case BLIND_TO_FREES:
		notice(notices,
		       "sonde fell behind and may have lost frees: the blocks in doubt are shown under %s",
		       label_name(PERHAPS_FREED_ADDRESS));
		break;
	case BLIND_TO_PROGRAM:
		notice(notices,
		       "the heap of %" PRIu64
		       " process%s (%s) was not observed: a program that is static, 32-bit, set-uid or "
		       "in a container does not load sonde's library. Run it directly, or use -p; for Go, " PAGE_FAULT_ADVICE,
		       count, count == 1 ? "" : "es", programs);
		break;
	case BLIND_TO_OWN_MALLOC:
		notice(notices,
		       "%s has a malloc() of its own, so its blocks may be missing: as root, run it "
		       "directly or use -p, and sonde sets probes",
		       programs);
		break;
	case BLIND_TO_GO:
		notice(notices,
		       "of %s, the objects on Go's own heap cannot be seen: " PAGE_FAULT_ADVICE,
		       programs);
		break;
	case BLIND_TO_RESULTS:
		notice(notices,
		       "%" PRIu64
		       " allocations are missing, as no probe could read their addresses: those of posix_memalign() show only on the stack",
		       count);
		break;
	default:
		notice(notices,
		       "blocks that were allocated before the recording began are not in it");
	}
}

void caveats_explain(const struct caveats *caveats, struct notices *notices)
{
	for (enum blind_spot spot = 0; spot < BLIND_SPOTS; spot++)
		if (caveats->spots[spot].is_present)
			explain(spot, caveats->spots[spot].count, caveats->spots[spot].programs,
				notices);
}

struct error *caveats_check_empty(const struct caveats *caveats)
{
	for (enum blind_spot spot = 0; spot < BLIND_SPOTS; spot++)
		if (caveats->spots[spot].is_present)
			return error_hint(
				error_new(
					ERROR_NOT_FOUND,
					"no allocation was seen, which does not mean that the heap is empty"),
				PAGE_FAULT_ADVICE);
	return NULL;
}
