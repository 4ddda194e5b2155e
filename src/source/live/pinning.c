#include "source/live/pinning.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/containers/hash.h"
#include "base/file.h"
#include "binary/kernel/kallsyms.h"
#include "process/jit/jit.h"
#include "source/live/live.h"

#define HURRIED_ROUND_NS (4 * NS_PER_MS)
#define HURRY_LASTS_NS (500 * NS_PER_MS)

/** The further that the recorder is behind, the fewer files it opens, so it catches up. */
static struct error *pin_file(struct pinning *pinning, struct live *live, struct side_record *side)
{
	struct side_mmap *mmap = &side->mmap;
	uint64_t key = hash_pair(hash_bytes(mmap->path, strlen(mmap->path), mmap->inode),
				 hash_pair(mmap->inode_generation,
					   (uint64_t)mmap->major << 32 | mmap->minor));
	struct recent_pin *recent = &pinning->recent[key % ARRAY_SIZE(pinning->recent)];
	uint64_t now = live_now(live);

	if (!side->time || side->time >= now || mmap->build_id.size)
		return binaries_pin(live->source.binaries, mmap,
				    side->time && side->time < now ? now - side->time : 0);
	if (recent->key == key && side->time >= recent->mapped_at &&
	    side->time <= recent->opened_at) {
		mmap->inode_generation = recent->inode_generation;
		mmap->build_id = recent->build_id;
		return NULL;
	}
	TRY(binaries_pin(live->source.binaries, mmap, now - side->time));
	// Another process may still lead to a file that this one did not.
	if (mmap->build_id.size || !found_no_elf(mmap))
		*recent = (struct recent_pin){ key, side->time, now, mmap->inode_generation,
					       mmap->build_id };
	return NULL;
}

/** Generated code is unwound by reading it from its process, which may be a brief one. */
static void hurry(struct pinning *pinning, struct live *live)
{
	uint64_t now = monotonic_ns();

	if (atomic_exchange(&pinning->hurries_until, now + HURRY_LASTS_NS) < now)
		drain_wake_reader(live->sampler.samples);
}

static uint64_t patience(struct instrument *instrument)
{
	const struct pinning *pinning = container_of(instrument, struct pinning, instrument);
	return monotonic_ns() < pinning->hurries_until ? HURRIED_ROUND_NS : UINT64_MAX;
}

static struct error *pin_mapping(struct instrument *instrument, struct live *live,
				 struct side_record *side)
{
	struct side_mmap *mmap = &side->mmap;

	if (!(mmap->prot & PROT_EXEC))
		return NULL;
	// A 32-bit process has a vDSO of its own.
	if (!strcmp(mmap->path, "[vdso]") && mmap->start > UINT32_MAX) {
		mmap->build_id = container_of(instrument, struct pinning, instrument)->vdso;
		return NULL;
	}
	if (!strcmp(mmap->path, "//anon") || starts_with(mmap->path, "/memfd:"))
		hurry(container_of(instrument, struct pinning, instrument), live);
	jits_pin(machine_jits(live->source.machine), mmap);
	return pin_file(container_of(instrument, struct pinning, instrument), live, side);
}

struct instrument *pinning_init(struct pinning *pinning)
{
	*pinning = (struct pinning){ { .patience = patience, .see_mapping = pin_mapping },
				     running_vdso_build_id() };
	raise_descriptor_limit(0); // Each binary that is pinned takes one.
	return &pinning->instrument;
}
