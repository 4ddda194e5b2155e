// The one interface through which files, pipes and live rings hand over what they hold.
// All that a callback is given is borrowed until it returns, unless its header says otherwise.
// An error from a callback ends the pass and is returned from it; error_stop() ends it early.
#pragma once

#include "process/chain.h"
#include "process/machine.h"
#include "source/events.h"

struct binary_vec;
struct source;
struct waker;

/** A sample with all that the other records add to it, or what a stage has made of samples. */
struct observation {
	/** With its event, time and period. A group's read gives one for each counter that rose. */
	const struct sample *sample;
	const struct record *record; // NULL if a stage or a BPF program has made it.
	struct task task;
	/**
	 * The final chain, leaf included: the kernel's part, then the user's, unwound if the sample
	 * holds a copied stack or an LBR call stack. It ends in TRUNCATED_ADDRESS if it is known to
	 * be cut. Empty if the event has no stacks, or the consumer wants none: use sample->ip.
	 */
	struct chain chain;
	uint64_t offset; // Of the record in its file; 0 on a live source.

	const struct source_event *event;
	uint64_t weight;     // In the event's unit. At first, the sample's period.
	uint64_t start, end; // Both are the sample's time, unless the weight is the time between.
	uint64_t blocks,
		block_size; // If the event counts blocks: it stands for so many of this size.
	bool off_cpu;
	const struct waker *waker; // Of a wait that has been explained, if it is known.
	const char *const *labels; // NULL, or LABEL_COUNT of them, of which any may be NULL.
	const void *detail;	   // What the stage that makes the event says it is, or NULL.
};

/** Any record but a sample, after the machine has taken it in. */
struct side_observation {
	const struct record *record;
	const struct side_record *side; // Of a tool's record, only type and misc.
	struct task task;		// Of side->pid and side->tid.
	const struct mapping *mapping;	// What an MMAP or MMAP2 made; else NULL.
	uint64_t offset;
};

/**
 * Embed one in the consumer's own state, and get that back with container_of(). Any callback may be
 * NULL.
 */
struct DESIGNATED consumer {
	struct error *(*begin)(struct consumer *consumer, struct source *source);
	struct error *(*sample)(struct consumer *consumer, const struct observation *seen);
	/** Side records are not filtered. */
	struct error *(*side)(struct consumer *consumer, const struct side_observation *seen);
	/** From where a gap @opens to where it closes, any record may be missing. */
	struct error *(*gap)(struct consumer *consumer, bool opens);
	/** A live source has delivered all up to @time: let out what is held. It may go on. */
	struct error *(*cut)(struct consumer *consumer, uint64_t time);
	struct error *(*end)(struct consumer *consumer);
	/**
	 * A live source is about to destroy these @binaries, which may be none, and the names of
	 * threads that are not held: drop what points to either. It forgets only if the consumer at
	 * the end has this. A stage that keeps a task or a binary without it must hold them.
	 */
	struct error *(*forget)(struct consumer *consumer, const struct binary_vec *binaries);
	/** Only for replay_in_turns(): let out what was made since the last call. */
	struct error *(*end_turn)(struct consumer *consumer);
	bool explains_waits; // It gets them as wait_explain() gives them, and not as stored.
	bool keeps_kernel_of_waits;
	bool ignores_chains;	 // Spares the unwinding.
	bool keeps_groups_whole; // A sample with read counters comes once, as it was recorded.
};

/**
 * A step between a source and its consumer. It gets everything in time order, and passes on, drops,
 * holds or makes observations. All else goes to each stage in turn and then to the consumer.
 */
struct DESIGNATED stage {
	struct consumer consumer; // It needs .sample. .ignores_chains speaks for the stage alone.
	/** Called as the source is destroyed, while its machine still stands. May be NULL. */
	void (*release)(struct stage *stage);
	/** The earliest time of what it holds and may yet pass on, or UINT64_MAX. May be NULL. */
	uint64_t (*held_since)(const struct stage *stage);
	struct consumer *next; // Set by the source.
};

static inline struct error *stage_pass(const struct stage *stage, const struct observation *seen)
{
	return stage->next->sample(stage->next, seen);
}

#define stage_of(pointer, type) container_of(pointer, type, stage.consumer)
