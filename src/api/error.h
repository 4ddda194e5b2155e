#pragma once

#include <sonde/sonde.h>

#include "base/error.h"

/** struct sonde_error is never defined: it is the public name of struct error. */
static inline struct sonde_error *exported(struct error *err)
{
	return (struct sonde_error *)err;
}

/** Copy a structure that leads with its size into @ours, which is zeroed first. @theirs may be
 * NULL. */
MUST_CHECK struct error *import_sized(void *ours, size_t our_size, const void *theirs,
				      size_t their_size, const char *what);
