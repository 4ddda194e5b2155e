// Makes a recording explain itself: the names of the sampled code travel in PRIVATE_NAMES records.
// docs/embedded-names.md has the format. One thread at a time may use an embedder.
#pragma once

#include "binary/embedded.h"
#include "perfdata/writer.h"

enum embed_level {
	EMBED_NONE,
	EMBED_NAMES, // Symbols and inlined functions.
	EMBED_CODE,  // Also source lines and the bytes of the sampled functions.
};

/** The words of --embed, by level, NULL-terminated. */
extern const char *const embed_level_names[];

struct embedder;

/** Use one with EMBED_NONE too: it also tracks which binaries were sampled. Borrows @binaries. */
MUST_CHECK struct error *embedder_create(struct binaries *binaries, enum embed_level level,
					 struct embedder **ret);
/** Accepts NULL. */
void embedder_destroy(struct embedder *embedder);
DEFINE_SCOPED(embedder);

enum embed_use {
	EMBED_SAMPLED, // The instruction that was running, or a branch's end.
	EMBED_RETURN,  // A return address, unadjusted: the call before it gets its names too.
};

/** Note a place that a sample refers to. A repeat costs one hash look-up; nothing is loaded. */
MUST_CHECK struct error *embedder_note(struct embedder *embedder, struct binary *binary,
				       uint64_t offset, enum embed_use use);
/**
 * Look up what was noted since the last call, and add its records to @writer. This loads symbols,
 * so keep it off the thread that drains. Call it BEFORE each writer_end_round() and writer_flush():
 * a reader of a pipe needs the names no later than the round of their samples. A caller that
 * @hurries leaves what is slow to load for a later call.
 */
MUST_CHECK struct error *embedder_flush(struct embedder *embedder, struct writer *writer,
					bool hurries);
/** Whether a call that does not hurry would have to wait for large debug information. */
bool embedder_is_loading(const struct embedder *embedder);
/** Start a new file, which needs its own names: forget all that was noted. */
void embedder_restart(struct embedder *embedder);

/** Drop the binaries that are forgotten. Those whose names are still to be stored are held. */
void embedder_forget(struct embedder *embedder);

enum which_binaries { ALL_BINARIES, FORGOTTEN_BINARIES };

/** Before writer_finish(): add the build id of @binary to @header, unless it is there. */
MUST_CHECK struct error *embedder_list(struct embedder *embedder, struct header *header,
				       const struct binary *binary);
MUST_CHECK struct error *embedder_list_sampled(struct embedder *embedder, struct header *header,
					       enum which_binaries which);
/** Have the sampled binaries kept in the build-id cache: see binary/find/keeper.h. */
MUST_CHECK struct error *embedder_fill_cache(struct embedder *embedder, enum which_binaries which);

/** Add @binary to the table of build ids as @id, unless that is empty. */
MUST_CHECK struct error *list_binary(struct header *header, const struct binary *binary,
				     struct build_id id);
