// The functions of managed languages, such as Python and Java.
//
// A frame of one is a made-up address, which no process can map: the function's number and a line.
// So a chain stays numbers. Each source file is a generated binary, in which these are the offsets.
// A long live run forgets a file, with its functions, once nothing holds that binary. Their numbers
// then go to others. docs/runtimes.md has the stored form. Any thread may call these.
#pragma once

#include "base/containers/map.h"
#include "base/text.h"
#include "perfdata/record.h"
#include "process/language_numbers.h"
#include "process/space.h"

struct binaries;
struct binary_vec;
struct language_table; // Of a machine.

/** "Python"; NULL for an unknown number. */
const char *language_name(unsigned language);

#define LANGUAGE_ADDRESSES UINT64_C(0x5000000000000000)
#define LANGUAGE_LINE_BITS 24
#define LANGUAGE_FUNCTIONS_MAX (1 << 20)
#define FUNCTIONS_VERSION 1

static inline bool is_language_address(uint64_t address)
{
	return (address - LANGUAGE_ADDRESSES) >> LANGUAGE_LINE_BITS < LANGUAGE_FUNCTIONS_MAX;
}

/** It is odd, so that the byte before it, where a caller is looked up, has the same line. */
static inline uint64_t language_address(uint32_t function, uint32_t line)
{
	line = line < 1 << (LANGUAGE_LINE_BITS - 1) ? line : 0;
	return LANGUAGE_ADDRESSES + ((uint64_t)function << LANGUAGE_LINE_BITS) + line * 2 + 1;
}

static inline uint32_t language_function_of(uint64_t address)
{
	return (address - LANGUAGE_ADDRESSES) >> LANGUAGE_LINE_BITS;
}

/** 0 if unknown. */
static inline uint32_t language_line_of(uint64_t address)
{
	return address % (1 << LANGUAGE_LINE_BITS) / 2;
}

struct language_function {
	enum language language;
	const char *name;
	const char *file; // NULL if it has none.
	uint32_t first_line;
};

/** Borrows @binaries. */
MUST_CHECK struct error *language_table_create(struct binaries *binaries,
					       struct language_table **ret);
/** Accepts NULL. */
void language_table_destroy(struct language_table *table);

/** Holds the files of the functions that it adds. Set .table, and zero the rest. */
struct language_user {
	struct language_table *table;
	struct map files;
};

/** The number of @function, whose strings are copied; without room, that of the unknown one. */
uint32_t language_user_add(struct language_user *user, const struct language_function *function);
/** Accepts one that is zeroed. */
void language_user_deinit(struct language_user *user);

/** Stop holding the files whose last user has been gone for a while. @now is on CLOCK_MONOTONIC. */
void language_table_age(struct language_table *table, uint64_t now);
/** Drop the functions of these @binaries, before any sample is seen again. */
MUST_CHECK struct error *language_table_forget(struct language_table *table,
					       const struct binary_vec *binaries);

/** The function that stands for a frame which could not be read. */
uint32_t language_table_unknown(struct language_table *table, enum language language);
/** NULL if the function of @address is not known. Takes no lock. */
const struct mapping *language_table_mapping(const struct language_table *table, uint64_t address);

/** Append the entry of a known @function for a PRIVATE_FUNCTIONS record. */
void language_table_encode(const struct language_table *table, uint32_t function, struct text *out);
/** A damaged record or a later version is an error that the reader can go on after. */
MUST_CHECK struct error *language_table_load(struct language_table *table,
					     const struct private_data *data);
