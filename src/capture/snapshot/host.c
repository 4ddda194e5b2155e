#include "capture/snapshot/host.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "event/pmu.h"
#include "perfdata/features.h"
#include "system/procfs.h"

#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

enum { LIST_SIZE = 4096 }; // sysfs keeps a file to a page.

static int32_t topology_number(int cpu, const char *name)
{
	char path[128];
	int64_t value;

	snprintf(path, sizeof(path), CPUS "/cpu%d/topology/%s", cpu, name);
	return file_read_number(AT_FDCWD, path, &value) ? (int32_t)value : -1;
}

struct recorded_cpu host_cpu_place(int cpu)
{
	return (struct recorded_cpu){
		.core = topology_number(cpu, "core_id"),
		.die = topology_number(cpu, "die_id"),
		.socket = topology_number(cpu, "physical_package_id"),
	};
}

static struct error *store(struct header *header, const char *string, const char **field)
{
	*field = arena_strdup(&header->arena, string);
	return *field ? NULL : error_no_memory();
}

static struct error *add_siblings(struct header *header, int cpu, const char *name,
				  struct string_vec *lists)
{
	char path[128], list[LIST_SIZE];

	snprintf(path, sizeof(path), CPUS "/cpu%d/topology/%s", cpu, name);
	// Every member has the same list: take it from the first.
	if (!file_read_line(AT_FDCWD, path, list, sizeof(list)) || strtol(list, NULL, 10) != cpu)
		return NULL;
	TRY(vec_push(lists, NULL));
	return store(header, list, vec_last(lists));
}

static struct error *describe_topology(struct header *header)
{
	struct recorded_host *host = &header->host;
	SCOPED(vec) struct int_vec present = {};

	TRY(list_numbered(CPUS, "cpu", &present));
	host->cpus_online = get_nprocs();
	host->cpus_available = present.count ? *vec_last(&present) + 1U : host->cpus_online;
	for (int cpu = 0; cpu < (int)host->cpus_available; cpu++) {
		TRY(vec_push(&host->cpus, host_cpu_place(cpu)));
		TRY(add_siblings(header, cpu, "core_siblings_list", &host->socket_siblings));
		TRY(add_siblings(header, cpu, "die_cpus_list", &host->die_siblings));
		TRY(add_siblings(header, cpu, "thread_siblings_list", &host->thread_siblings));
	}
	return NULL;
}

// The value after the first "@label ...:" in @contents, or "".
static const char *labelled(const char *contents, const char *label, char *value, size_t size)
{
	const char *line = strstr(contents, label), *colon = line ? strchr(line, ':') : NULL;

	if (!colon)
		return "";
	snprintf(value, size, "%.*s", (int)strcspn(colon + 1, "\n"), colon + 1);
	return trim(value);
}

static struct error *describe_processor(struct header *header)
{
	static const char *const id_labels[] = { "\nvendor_id", "\ncpu family", "\nmodel\t",
						 "\nstepping" };
	SCOPED(text) struct text id = {};
	char info[1024], value[128];

	procfs_read_start("/proc/cpuinfo", info, sizeof(info));
	if (file_read_line(AT_FDCWD, CPUS "/cpu0/regs/identification/midr_el1", value,
			   sizeof(value)))
		text_add(&id, value);
	else if (strstr(info, id_labels[0]))
		for (size_t i = 0; i < ARRAY_SIZE(id_labels); i++)
			text_printf(&id, "%s%s", i ? "," : "",
				    labelled(info, id_labels[i], value, sizeof(value)));
	if (id.length)
		TRY(store(header, text_string(&id), &header->host.cpu_id));
	const char *model = labelled(info, "\nmodel name", value, sizeof(value));
	return *model ? store(header, model, &header->host.cpu_description) : NULL;
}

static struct error *set_capabilities(struct header *header, enum feature feature,
				      struct text *body)
{
	TRY(text_flush(body));
	TRY(header_set_feature(header, feature, body->data, body->length));
	return feature_decode(header, feature);
}

// The PMU called cpu has a feature of its own. In the other, each list is followed by its name.
static struct error *describe_capabilities(struct header *header, struct pmu_set *pmus)
{
	SCOPED(text) struct text own = {};
	SCOPED(text) struct text others = {};
	uint32_t count = 0;

	store_u32(&others, count);
	vec_for_each(pmu, pmus) {
		SCOPED(vec) struct string_vec pairs = {};
		struct text *out = strcmp(pmu->name, "cpu") ? &others : &own;
		TRY(pmu_capabilities(pmu, &pmus->arena, &pairs));
		if (!pairs.count)
			continue;
		store_u32(out, pairs.count / 2);
		vec_for_each(string, &pairs)
			store_string(out, *string);
		if (out == &others) {
			store_string(out, pmu->name);
			count++;
		}
	}
	if (own.length)
		TRY(set_capabilities(header, FEATURE_CPU_PMU_CAPS, &own));
	TRY(text_flush(&others));
	memcpy(others.data, &count, sizeof(count));
	return count ? set_capabilities(header, FEATURE_PMU_CAPS, &others) : NULL;
}

struct error *host_describe_pmus(struct header *header)
{
	SCOPED(pmu_set) struct pmu_set *pmus = NULL;
	SCOPED(error) struct error *hidden = pmu_set_create(NULL, &pmus);
	if (hidden)
		return NULL;

	vec_for_each(pmu, pmus) {
		TRY(vec_push(&header->host.pmus, (struct recorded_pmu){ .type = pmu->type }));
		TRY(store(header, pmu->name, &vec_last(&header->host.pmus)->name));
	}
	return describe_capabilities(header, pmus);
}

static void encode_node(struct text *out, uint32_t node)
{
	char path[128], memory[256], cpus[LIST_SIZE] = "", value[32];

	store_u32(out, node);
	snprintf(path, sizeof(path), NODES "/node%u/meminfo", node);
	procfs_read_start(path, memory, sizeof(memory));
	store_u64(out, strtoull(labelled(memory, "MemTotal", value, sizeof(value)), NULL, 10));
	store_u64(out, strtoull(labelled(memory, "MemFree", value, sizeof(value)), NULL, 10));
	snprintf(path, sizeof(path), NODES "/node%u/cpulist", node);
	file_read_line(AT_FDCWD, path, cpus, sizeof(cpus));
	uint32_t padded = align_up(strlen(cpus) + 1, 8);
	store_u32(out, padded);
	text_add(out, cpus);
	text_repeat(out, '\0', (ptrdiff_t)(padded - strlen(cpus)));
}

static struct error *encode_blocks(struct text *out, int node)
{
	SCOPED(vec) struct int_vec blocks = {};
	SCOPED(vec) struct u64_vec words = {};
	char path[128];
	uint64_t bits = 0;

	snprintf(path, sizeof(path), NODES "/node%d", node);
	TRY(list_numbered(path, "memory", &blocks));
	vec_for_each(block, &blocks)
		bits = max(bits, (uint64_t)*block + 1);
	TRY(vec_resize(&words, (bits + 63) / 64));
	vec_for_each(block, &blocks)
		words.items[*block / 64] |= UINT64_C(1) << *block % 64;
	store_u64(out, node);
	store_u64(out, bits);
	store_u64(out, bits);
	text_bytes(out, words.items, words.count * sizeof(*words.items));
	return NULL;
}

/** Which blocks of physical memory each node has. A large machine has many thousands. */
static struct error *describe_blocks(struct header *header, const struct int_vec *nodes)
{
	enum { VERSION = 1 };
	SCOPED(text) struct text body = {};
	char block_size[32];

	if (!file_read_line(AT_FDCWD, "/sys/devices/system/memory/block_size_bytes", block_size,
			    sizeof(block_size)))
		return NULL;
	store_u64(&body, VERSION);
	store_u64(&body, strtoull(block_size, NULL, 16));
	store_u64(&body, nodes->count);
	vec_for_each(node, nodes)
		TRY(encode_blocks(&body, *node));
	TRY(text_flush(&body));
	return header_set_feature(header, FEATURE_MEM_TOPOLOGY, body.data, body.length);
}

static struct error *describe_nodes(struct header *header)
{
	SCOPED(vec) struct int_vec nodes = {};
	SCOPED(text) struct text body = {};

	TRY(list_numbered(NODES, "node", &nodes));
	if (!nodes.count)
		return NULL;
	if (header_sample_types(header) & PERF_SAMPLE_PHYS_ADDR)
		TRY(describe_blocks(header, &nodes));
	store_u32(&body, nodes.count);
	vec_for_each(node, &nodes)
		encode_node(&body, *node);
	TRY(text_flush(&body));
	return header_set_feature(header, FEATURE_NUMA_TOPOLOGY, body.data, body.length);
}

struct error *host_describe(struct header *header)
{
	struct recorded_host *host = &header->host;
	struct utsname names;
	struct sysinfo system;

	if (uname(&names) || sysinfo(&system))
		return error_os(errno, "cannot identify this machine");
	host->memory_kb = (uint64_t)system.totalram * system.mem_unit >> 10;
	TRY(store(header, names.nodename, &host->name));
	TRY(store(header, names.release, &host->os_release));
	TRY(store(header, names.machine, &host->arch));
	TRY(describe_processor(header));
	TRY(describe_topology(header));
	TRY(host_describe_pmus(header));
	return describe_nodes(header);
}
