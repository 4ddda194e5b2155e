// The BPF program of semaphores.h, for one binary.
#pragma once

#include "base/error.h"
#include "probe/install/raiser_abi.h"

struct raiser_bpf;

/** It runs at the offset @start of the file at @path, until it is destroyed. */
MUST_CHECK struct error *raiser_create(const char *path, uint64_t start,
				       const struct raised_site *sites, size_t count,
				       struct raiser_bpf **ret);
/** Accepts NULL. False if a semaphore could not be written. */
bool raiser_destroy(struct raiser_bpf *raiser);
