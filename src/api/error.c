#include "api/error.h"

#include <string.h>

const char *sonde_version(void)
{
	return SONDE_VERSION;
}

const char *sonde_error_message(const struct sonde_error *error)
{
	return ((const struct error *)error)->message;
}

const char *sonde_error_hint(const struct sonde_error *error)
{
	return ((const struct error *)error)->hint;
}

int sonde_error_errno(const struct sonde_error *error)
{
	return ((const struct error *)error)->errnum;
}

void sonde_error_destroy(struct sonde_error *error)
{
	error_destroy((struct error *)error);
}

struct error *import_sized(void *ours, size_t our_size, const void *theirs, size_t their_size,
			   const char *what)
{
	memset(ours, 0, our_size);
	if (!theirs)
		return NULL;
	if (their_size < sizeof(size_t))
		return error_hint(error_new(ERROR_USAGE, "%s has no size", what),
				  "set .size to its sizeof");
	for (size_t at = our_size; at < their_size; at++)
		if (((const char *)theirs)[at])
			return error_new(ERROR_UNSUPPORTED,
					 "%s sets a member that libsonde " SONDE_VERSION " lacks",
					 what);
	memcpy(ours, theirs, min(our_size, their_size));
	return NULL;
}
