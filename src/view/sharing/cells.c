#include "view/sharing/cells.h"

#include <errno.h>
#include <inttypes.h>

#include "base/escape.h"
#include "perfdata/nodes.h"
#include "profile/group/keys.h"

#define BIT ACCESS_BIT
enum { SYMBOL_WIDTH = 30 };

#define for_each_access(access, run)                             \
	for (const struct line_access *access = (run)->accesses; \
	     access < (run)->accesses + (run)->count; access++)

static int by_value(const void *a, const void *b)
{
	return compare(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void add_value(const struct sharing_cell *cell, struct u64_vec *values, uint64_t value)
{
	SCOPED(error)
	struct error *err = values->count && *vec_last(values) == value ? NULL :
									  vec_push(values, value);
	if (err)
		cell->out->errnum = ENOMEM;
}

static void keep_distinct(struct u64_vec *values)
{
	size_t kept = 0;

	vec_sort(values, by_value);
	vec_for_each(value, values)
		if (!kept || *value != values->items[kept - 1])
			values->items[kept++] = *value;
	values->count = kept;
}

/** "0-2,5" */
static void print_ranges(struct text *out, const struct u64_vec *values)
{
	for (size_t first = 0, end; first < values->count; first = end) {
		for (end = first + 1;
		     end < values->count && values->items[end] == values->items[end - 1] + 1;)
			end++;
		text_printf(out, "%s%" PRIu64, first ? "," : "", values->items[first]);
		if (end - first > 1)
			text_printf(out, "-%" PRIu64, values->items[end - 1]);
	}
}

static uint64_t line_size(const struct sharing_cell *cell)
{
	return cell->view->sharing->options.line_size;
}

static void nothing(const struct sharing_cell *cell)
{
}

static void line_index(const struct sharing_cell *cell)
{
	text_unsigned(cell->out, cell->index, 0);
}

static void line_address(const struct sharing_cell *cell)
{
	text_printf(cell->out, "0x%" PRIx64, cell->run->accesses->address & -line_size(cell));
}

static void offset(const struct sharing_cell *cell)
{
	text_printf(cell->out, "0x%" PRIx64, cell->run->accesses->address % line_size(cell));
}

static void find_physical_lines(const struct sharing_cell *cell, struct u64_vec *lines)
{
	for_each_access(access, cell->run)
		if (access->physical_address)
			add_value(cell, lines, access->physical_address & -line_size(cell));
	keep_distinct(lines);
}

static void data_nodes(const struct sharing_cell *cell)
{
	SCOPED(vec) struct u64_vec lines = {};
	SCOPED(vec) struct u64_vec nodes = {};

	find_physical_lines(cell, &lines);
	vec_for_each(line, &lines) {
		int node = node_of_address(cell->view->header, *line);
		if (node != NO_NODE)
			add_value(cell, &nodes, node);
	}
	keep_distinct(&nodes);
	print_ranges(cell->out, &nodes);
	text_add(cell->out, nodes.count ? "" : "N/A");
}

static void physical_lines(const struct sharing_cell *cell)
{
	SCOPED(vec) struct u64_vec lines = {};

	find_physical_lines(cell, &lines);
	text_unsigned(cell->out, lines.count, 0);
}

static void count(const struct sharing_cell *cell)
{
	text_unsigned(cell->out, access_sum(&cell->run->counts, cell->set), 0);
}

static void share(const struct sharing_cell *cell)
{
	text_printf(cell->out, "%.2f%%",
		    percent_of(access_sum(&cell->run->counts, cell->set),
			       access_sum(cell->whole, cell->set)));
}

/** The mean of the loads in the set; for LOAD_ALL, of those that no other core had a part in. */
static void latency(const struct sharing_cell *cell)
{
	access_set left_out = cell->set == BIT(LOAD_ALL) ? HITM_LOADS | PEER_LOADS : 0;
	double sum = 0, loads = 0;

	for_each_access(access, cell->run) {
		if (access->set & cell->set && !(access->set & left_out)) {
			sum += (double)access->weight;
			loads++;
		}
	}
	text_printf(cell->out, "%.0f", loads ? sum / loads : 0);
}

static void find_cpus(const struct sharing_cell *cell, struct u64_vec *cpus)
{
	for_each_access(access, cell->run)
		if (access->cpu >= 0)
			add_value(cell, cpus, access->cpu);
	keep_distinct(cpus);
}

static void cpu_count(const struct sharing_cell *cell)
{
	SCOPED(vec) struct u64_vec cpus = {};

	find_cpus(cell, &cpus);
	text_unsigned(cell->out, cpus.count, 0);
}

static const struct profile *profile_of(const struct sharing_cell *cell)
{
	return &cell->view->sharing->profile;
}

static const struct profile_thread *thread_of(const struct sharing_cell *cell)
{
	return &profile_of(cell)->threads.items[cell->run->accesses->tally.thread];
}

static void pid(const struct sharing_cell *cell)
{
	text_signed(cell->out, thread_of(cell)->pid, 0);
}

static void tid(const struct sharing_cell *cell)
{
	text_printf(cell->out, "%7d:", thread_of(cell)->tid);

	text_name(cell->out, thread_of(cell)->comm);
}

static void code_address(const struct sharing_cell *cell)
{
	text_printf(cell->out, "0x%" PRIx64, cell->run->accesses->code_address);
}

static void symbol(const struct sharing_cell *cell)
{
	uint32_t leaf = cell->run->accesses->tally.leaf;
	struct sort_key key = { key_kind_find("symbol") };
	SCOPED(text) struct text shown = {};

	sort_key_show(&key, profile_of(cell), profile_of(cell)->frames.items[leaf].function,
		      &shown);
	if (!cell->view->full_symbols)
		shown.length = min(shown.length, (size_t)SYMBOL_WIDTH);
	text_name(cell->out, text_string(&shown));
}

static void binary(const struct sharing_cell *cell)
{
	text_name(cell->out,
		  profile_module_of(profile_of(cell), cell->run->accesses->tally.leaf)->name);
}

static void source_line(const struct sharing_cell *cell)
{
	struct sort_key key = { key_kind_find("srcline") };
	SCOPED(text) struct text scratch = {};
	struct key_source from = { &cell->view->sharing->profile,
				   .frame = cell->run->accesses->tally.leaf, .scratch = &scratch };
	uint64_t line;
	SCOPED(error) struct error *err = key.kind->value(&key, &from, &line);

	if (err)
		cell->out->errnum = ENOMEM;
	else
		text_name(cell->out, (const char *)(uintptr_t)line);
}

static void variable(const struct sharing_cell *cell)
{
	text_name(cell->out, cell->run->accesses->variable.name ?: "-");
}

/** Without a map of the nodes, all CPUs are on the first. */
static uint64_t node_of_cpu(const struct sharing_cell *cell, uint64_t cpu)
{
	const struct map_entry *entry = map_find(cell->node_by_cpu, cpu);
	return entry ? entry->value : 0;
}

static void print_node_share(const struct sharing_cell *cell, uint64_t node, access_set set)
{
	uint64_t part = 0, whole = access_sum(&cell->run->counts, set);

	for_each_access(access, cell->run)
		part += access->cpu >= 0 && access->set & set &&
			node_of_cpu(cell, access->cpu) == node;
	if (whole)
		text_printf(cell->out, " %5.1f%%", percent_of(part, whole));
	else
		text_add(cell->out, "    n/a");
}

static void cpu_nodes(const struct sharing_cell *cell)
{
	SCOPED(vec) struct u64_vec cpus = {};
	SCOPED(vec) struct u64_vec nodes = {};

	find_cpus(cell, &cpus);
	vec_for_each(cpu, &cpus)
		add_value(cell, &nodes, node_of_cpu(cell, *cpu));
	keep_distinct(&nodes);
	vec_for_each(node, &nodes) {
		SCOPED(vec) struct u64_vec own = {};
		vec_for_each(cpu, &cpus)
			if (node_of_cpu(cell, *cpu) == *node)
				add_value(cell, &own, *cpu);
		text_printf(cell->out, "%s%2" PRIu64, node == nodes.items ? "" : " ", *node);
		if (cell->view->nodes == NODES_WITH_SHARES) {
			text_printf(cell->out, "{%2zu", own.count);
			print_node_share(cell, *node, cell->view->sharing->options.contended);
			print_node_share(cell, *node, BIT(STORE_ALL));
			text_char(cell->out, '}');
		} else if (cell->view->nodes == NODES_WITH_CPUS) {
			text_char(cell->out, '{');
			print_ranges(cell->out, &own);
			text_char(cell->out, '}');
		}
	}
}

#define ADD(...) TRY(vec_push(columns, (struct sharing_column){ __VA_ARGS__ }))

struct error *sharing_line_columns(const struct sharing_view *view, struct sharing_columns *columns)
{
	access_set contended = view->sharing->options.contended;
	static const struct sharing_column common[] = {
		{ "Total", "records", 7, count, BIT(ACCESS_RECORDS) },
		{ "Total", "Loads", 7, count, BIT(LOAD_ALL) },
		{ "Total", "Stores", 7, count, BIT(STORE_ALL) },
		{ "Stores", "L1Hit", 7, count, BIT(STORE_L1_HIT), .span = 3, .leans_right = true },
		{ "", "L1Miss", 7, count, BIT(STORE_L1_MISS) },
		{ "", "N/A", 7, count, BIT(STORE_NO_LEVEL) },
		{ "Core Load Hit", "FB", 7, count, BIT(LOAD_FILL_BUFFER), .span = 3 },
		{ "", "L1", 7, count, BIT(LOAD_L1) },
		{ "", "L2", 7, count, BIT(LOAD_L2) },
		{ "LLC Load Hit", "LclHit", 8, count, BIT(LOAD_LLC), .span = 2 },
		{ "", "LclHitm", 7, count, BIT(LOAD_LOCAL_HITM) },
		{ "RMT Load Hit", "RmtHit", 8, count, BIT(LOAD_REMOTE_HIT), .span = 2 },
		{ "", "RmtHitm", 7, count, BIT(LOAD_REMOTE_HITM) },
		{ "Load Dram", "Lcl", 8, count, BIT(LOAD_LOCAL_DRAM), .span = 2 },
		{ "", "Rmt", 8, count, BIT(LOAD_REMOTE_DRAM) },
	};

	ADD("", "Index", 5, line_index);
	ADD("Cacheline", "Address", 18, line_address, .span = 3, .leans_right = true);
	ADD("", "Node", 4, data_nodes, .grows = true);
	ADD("", "PA cnt", 6, physical_lines);
	if (contended == PEER_LOADS) {
		ADD("Peer", "Snoop", 7, share, contended);
		ADD("Load Peer", "Total", 7, count, PEER_LOADS, .span = 3);
		ADD("", "Local", 7, count, BIT(LOAD_LOCAL_PEER));
		ADD("", "Remote", 7, count, BIT(LOAD_REMOTE_PEER));
	} else {
		ADD(contended == HITM_LOADS	      ? "Tot" :
		    contended == BIT(LOAD_LOCAL_HITM) ? "Lcl" :
							"Rmt",
		    "Hitm", 7, share, contended);
		ADD("Load Hitm", "Total", 7, count, HITM_LOADS, .span = 3);
		ADD("", "LclHitm", 7, count, BIT(LOAD_LOCAL_HITM));
		ADD("", "RmtHitm", 7, count, BIT(LOAD_REMOTE_HITM));
	}
	return vec_append(columns, common, ARRAY_SIZE(common));
}

static bool has_variables(const struct sharing *sharing)
{
	vec_for_each(row, &sharing->rows)
		if (row->accesses->variable.name)
			return true;
	return false;
}

static struct error *add_code_columns(const struct sharing_view *view,
				      struct sharing_columns *columns)
{
	const struct sharing_options *options = &view->sharing->options;
	bool has_code = options->keys >> BY_CODE_ADDRESS & 1;
	static const char *const node_headers[][2] = {
		[NODES_LISTED] = { "Node", "Node" },
		[NODES_WITH_SHARES] = { "Node{cpus %hitms %stores}", "Node{cpus %peers %stores}" },
		[NODES_WITH_CPUS] = { "Node{cpu list}", "Node{cpu list}" },
	};

	if (has_code)
		ADD("", "Symbol", -6, symbol, .grows = true);
	if (has_code || options->keys >> BY_BINARY & 1)
		ADD("Shared", "Object", -6, binary, .grows = true);
	if (has_code && options->source_lines)
		ADD("", "Source:Line", -11, source_line, .grows = true);
	if (has_variables(view->sharing))
		ADD("", "Variable", -8, variable, .grows = true);
	ADD("", node_headers[view->nodes][options->contended == PEER_LOADS], -4, cpu_nodes);
	return NULL;
}

struct error *sharing_row_columns(const struct sharing_view *view, struct sharing_columns *columns)
{
	const struct sharing_options *options = &view->sharing->options;
	bool of_peers = options->contended == PEER_LOADS;
	access_set remote = BIT(of_peers ? LOAD_REMOTE_PEER : LOAD_REMOTE_HITM);
	access_set local = BIT(of_peers ? LOAD_LOCAL_PEER : LOAD_LOCAL_HITM);

	ADD("", "Num", 5, nothing);
	ADD(of_peers ? "Peer Snoop" : "HITM", of_peers ? "Rmt" : "RmtHitm", 7, share, remote,
	    .span = 2);
	ADD("", of_peers ? "Lcl" : "LclHitm", 7, share, local);
	ADD("Store Refs", "L1 Hit", 7, share, BIT(STORE_L1_HIT), .span = 3, .leans_right = true);
	ADD("", "L1 Miss", 7, share, BIT(STORE_L1_MISS));
	ADD("", "N/A", 7, share, BIT(STORE_NO_LEVEL));
	ADD("Data address", "Offset", 18, offset, .span = 3);
	ADD("", "Node", 4, data_nodes, .grows = true);
	ADD("", "PA cnt", 6, physical_lines);
	if (options->keys >> BY_PID & 1)
		ADD("", "Pid", 7, pid);
	if (options->keys >> BY_TID & 1)
		ADD("", "Tid", -7, tid, .grows = true);
	if (options->keys >> BY_CODE_ADDRESS & 1)
		ADD("", "Code address", 18, code_address);
	ADD("cycles", of_peers ? "rmt peer" : "rmt hitm", 8, latency, remote, .span = 3);
	ADD("", of_peers ? "lcl peer" : "lcl hitm", 8, latency, local);
	ADD("", "load", 8, latency, BIT(LOAD_ALL));
	ADD("Total", "records", 7, count, BIT(ACCESS_RECORDS));
	ADD("cpu", "cnt", 8, cpu_count);
	return add_code_columns(view, columns);
}
