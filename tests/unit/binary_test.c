#include <elf.h>
#include <inttypes.h>

#include "binary/body.h"
#include "binary/elf/demangle.h"
#include "binary/find/files.h"
#include "binary/handles.h"
#include "binary/kernel/kallsyms_copy.h"
#include "binary/settled.h"
#include "system/root.h"
#include "unit.h"

static void assert_demangles(const char *raw, enum demangle_style style, const char *expected)
{
	SCOPED(text) struct text name = {};
	assert_int_equal(demangle(raw, style, &name), *expected != '\0');
	assert_string_equal(text_string(&name), expected);
}

static void names_are_demangled(void **state)
{
	assert_demangles("_ZNK4shop4Cart3addEi", DEMANGLE_NAME, "shop::Cart::add");
	assert_demangles("_ZNK4shop4Cart3addEi", DEMANGLE_SIGNATURE, "shop::Cart::add(int) const");
	assert_demangles("_Znwm@plt", DEMANGLE_NAME, "operator new@plt");
	assert_demangles("_ZN5names4shop5total17h0123456789abcdefE", DEMANGLE_NAME,
			 "names::shop::total");
	assert_demangles("_RINvNtCs4T4zK9Otvt5_5names4shop5totalhEB4_", DEMANGLE_NAME,
			 "names::shop::total::<u8>");
	assert_demangles("_ZN4shop", DEMANGLE_NAME, "");
	assert_demangles("main", DEMANGLE_NAME, "");
	assert_demangles("_Z3maxIiET_S0_S0_.cold", DEMANGLE_OVERLOAD, "max<int>(int, int)");
	assert_demangles("camlPrimes__has_divisor_81", DEMANGLE_NAME, "Primes.has_divisor_81");
	assert_demangles("camlStdlib__$40_196", DEMANGLE_NAME, "Stdlib.@_196");
	assert_demangles("camlStdlib__List.map_321", DEMANGLE_NAME, "Stdlib.List.map_321");
	assert_demangles("camlStdlib__Set$add_4", DEMANGLE_NAME, "Stdlib.Set.add_4");
	assert_demangles("camlStdlib$$$40_196", DEMANGLE_NAME, "Stdlib.@_196");
	assert_demangles("caml_apply2", DEMANGLE_NAME, "");
}

// Each pair is made of two of the one before, so the last would take terabytes.
static void a_name_that_explodes_stays_mangled(void **state)
{
	SCOPED(text) struct text raw = {};
	text_add(&raw, "_Z1f1PIiiE");
	for (const char *previous = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *previous; previous++)
		text_printf(&raw, "S_IS%c_S%c_E", *previous, *previous);
	assert_demangles(text_string(&raw), DEMANGLE_SIGNATURE, "");
}

static void spans_agree_with_a_plain_array(void **state)
{
	enum { SLOTS = 3000, WIDTH = 8 };
	uint8_t sizes[SLOTS] = {};
	struct spans spans = {};
	for (uint64_t seed = 0; seed < 40000;) {
		uint64_t slot = random_below(&seed, SLOTS);
		if (!sizes[slot] && !random_below(&seed, 3)) {
			sizes[slot] = 1 + random_below(&seed, WIDTH);
			assert_ok(spans_add(&spans, slot * WIDTH, sizes[slot], &sizes[slot]));
			continue;
		}
		uint64_t within = random_below(&seed, WIDTH);
		const struct span *found = spans_find(&spans, slot * WIDTH + within);
		assert_ptr_equal(found ? found->value : NULL,
				 within < sizes[slot] ? &sizes[slot] : NULL);
	}
	spans_deinit(&spans);
}

static const char *name_at(const struct symtab *symtab, uint64_t offset)
{
	struct symbol symbol;
	return symtab_find(symtab, offset, &symbol) ? symbol.raw_name : "";
}

static void gaps_and_nested_symbols(void **state)
{
	const struct symtab_entry entries[] = {
		{ UINT64_C(1) << 60, "far", 1 }, { 0x300, "label", 0x80, .open_ended = true },
		{ 0x140, "inner", 0x10 },	 { 0x100, "outer", 0x100 },
		{ 0x340, "next", 0x10 },
	};
	SCOPED(vec) struct symtab symtab = {};
	assert_ok(vec_append(&symtab, entries, ARRAY_SIZE(entries)));
	assert_ok(symtab_sort(&symtab));
	assert_string_equal(name_at(&symtab, 0xff), "");
	assert_string_equal(name_at(&symtab, 0x14f), "inner");
	assert_string_equal(name_at(&symtab, 0x150), "outer");
	assert_string_equal(name_at(&symtab, 0x200), "");
	assert_string_equal(name_at(&symtab, 0x33f), "label");
	assert_string_equal(name_at(&symtab, 0x350), "");
	assert_string_equal(name_at(&symtab, UINT64_C(1) << 60), "far");
}

static void a_copy_of_kallsyms_gives_what_its_whole_table_does(void **state)
{
	const uint64_t text = 0xffffffff81000000, slide = 0x200000;
	SCOPED(arena) struct arena names = {};
	SCOPED(text) struct text file = {};
	SCOPED(vec) struct symtab whole = {};
	SCOPED(fd) int fd = -1;
	uint64_t address = text, data_start = 0, data_end = 0, seed = 1;

	text_add(&file, "0000000000000000 A per_cpu_start\n");
	for (int i = 0; i < 5000; i++) {
		bool is_data = i > 4000 && i < 4500;
		const char *name = i ? arena_printf(&names, "f%0*d",
						    random_below(&seed, 9) ? 4 : 300, i) :
				       "_text";

		address += random_below(&seed, 4) * 16; // A quarter are aliases.
		text_printf(&file, "%" PRIx64 " %c %s\n", address, is_data ? 'r' : 't', name);
		data_start = is_data ? data_start ?: address : data_start;
		data_end = is_data ? address + 48 : data_end;
		if (!is_data)
			assert_ok(vec_push(&whole,
					   (struct symtab_entry){ address + slide, name, 1 << 20,
								  .open_ended = true }));
	}
	for (int i = 0; i < 500; i++)
		text_printf(&file, "%" PRIx64 " t in_module\t[loop]\n", text - 0x1000 + i);
	assert_ok(memory_file(file.data, file.length, &fd));
	const char *path = arena_printf(&names, "/proc/self/fd/%d", fd);
	assert_null(kallsyms_copy_open(path, "absent", text));

	struct kallsyms_copy *copy = kallsyms_copy_open(path, "_text", whole.items->start);
	assert_non_null(copy);
	for (uint64_t at = text + slide - 64; at < address + slide + 64; at += 7)
		if (at - slide < data_start || at - slide > data_end)
			assert_string_equal(name_at(kallsyms_copy_near(copy, at), at),
					    name_at(&whole, at));
	kallsyms_copy_destroy(copy);
}

static void settled_symbols_are_found_only_within_their_bounds(void **state)
{
	enum { COUNT = 300 };
	SCOPED(vec) struct symtab symtab = {};
	struct symbol symbols[COUNT];
	uint64_t start = 0x1000, seed = 1;

	for (int i = 0; i < COUNT; i++) {
		symbols[i] = (struct symbol){ start, 1 + random_below(&seed, 20) };
		assert_ok(vec_push(&symtab, (struct symtab_entry){ start, "", symbols[i].size }));
		start += symbols[i].size +
			 (i == COUNT / 2 ? UINT64_C(1) << 50 : random_below(&seed, 3));
	}
	SCOPED(free) struct settled *settled = settled_create(&symtab);
	for (int i = 0; i < COUNT; i += 2)
		settled_add(settled, &symbols[i]);
	for (int i = 0; i < COUNT; i++) {
		const struct symbol *symbol = &symbols[i], *expected = i % 2 ? NULL : symbol;

		assert_ptr_equal(settled_find(settled, symbol->start), expected);
		assert_ptr_equal(settled_find(settled, symbol->start + symbol->size - 1), expected);
		assert_ptr_not_equal(settled_find(settled, symbol->start + symbol->size), symbol);
		assert_ptr_not_equal(settled_find(settled, symbol->start - 1), symbol);
	}
}

static void symbols_are_found_by_name(void **state)
{
	SCOPED(binaries) struct binaries *binaries = NULL;
	struct binary *self;
	struct elf_symbol first, second;
	assert_ok(binaries_create(NULL, &binaries));
	assert_ok(binaries_open_file(binaries, "/proc/self/exe", &self));
	assert_ok(binary_find_symbol(self, "spans_find", &first));
	assert_ok(binary_find_symbol(self, "symtab_find", &second));
	assert_int_equal(first.type, STT_FUNC);
	assert_int_equal(first.address - second.address,
			 (uintptr_t)spans_find - (uintptr_t)symtab_find);
	SCOPED(error) struct error *err = binary_find_symbol(self, "spans_fnid", &first);
	assert_non_null(strstr(err->hint, "spans_find"));
}

static void later_and_damaged_embedded_names_are_errors(void **state)
{
	SCOPED(binaries) struct binaries *binaries = NULL;
	assert_ok(binaries_create(NULL, &binaries));
	struct private_data data = { PRIVATE_NAMES, EMBEDDED_VERSION + 1, "garbage!", 8 };
	assert_error(embedded_names_load(binaries, &data), "version 2");
	data.version = EMBEDDED_VERSION;
	assert_error(embedded_names_load(binaries, &data), "damaged");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_demangled),
		cmocka_unit_test(a_name_that_explodes_stays_mangled),
		cmocka_unit_test(spans_agree_with_a_plain_array),
		cmocka_unit_test(gaps_and_nested_symbols),
		cmocka_unit_test(a_copy_of_kallsyms_gives_what_its_whole_table_does),
		cmocka_unit_test(settled_symbols_are_found_only_within_their_bounds),
		cmocka_unit_test(symbols_are_found_by_name),
		cmocka_unit_test(later_and_damaged_embedded_names_are_errors),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
