// The words of an AUXTRACE_INFO record are those that `perf report -D` shows, in that order.
#include "record/aux_store.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "source/live/aux_setup.h"

enum { INFO_INTEL_PT = 1, INFO_CORESIGHT = 3, INFO_ARM_SPE = 4 };
enum { SWITCHES_OF_TASKS = 2, SWITCHES_OF_CPUS = 3 };

#define ETM4_MAGIC UINT64_C(0x4040404040404040)
#define ETE_MAGIC UINT64_C(0x5050505050505050)

struct aux_description {
	struct record_builder out;
	const struct live *live;
	const struct event *event;
	const struct pmu *pmu;
	struct time_conversion conversion;
};

void aux_store_deinit(struct aux_store *store)
{
	text_deinit(&store->chunk);
}

static struct time_conversion read_conversion(const volatile struct perf_event_mmap_page *page)
{
	for (;;) {
		uint32_t sequence = page->lock;
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		struct time_conversion conversion = {
			page->time_shift,	   page->time_mult, page->time_zero,
			page->time_cycles,	   page->time_mask, page->cap_user_time_zero,
			page->cap_user_time_short,
		};
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		if (page->lock == sequence)
			return conversion;
	}
}

static uint64_t bits_of(const struct aux_description *info, const char *term)
{
	return pmu_format_or_none(info->pmu, term).mask;
}

static void describe_pt(struct aux_description *info)
{
	const struct live_options *options = &info->live->options;
	char path[PATH_MAX], ratio[64] = "", *denominator;

	snprintf(path, sizeof(path), "%s/tsc_art_ratio", info->pmu->path);
	file_read_line(AT_FDCWD, path, ratio, sizeof(ratio));
	uint64_t numerator = strtoull(ratio, &denominator, 10);
	const uint64_t words[] = {
		INFO_INTEL_PT,
		info->pmu->type,
		info->conversion.shift,
		info->conversion.multiplier,
		info->conversion.zero,
		info->conversion.is_known,
		bits_of(info, "tsc"),
		bits_of(info, "noretcomp"),
		options->per_thread		    ? 0 :
		target_is_cpu_wide(options->target) ? SWITCHES_OF_CPUS :
						      SWITCHES_OF_TASKS,
		options->aux.snapshots,
		!options->per_thread,
		bits_of(info, "mtc"),
		bits_of(info, "mtc_period"),
		numerator,
		*denominator ? strtoull(denominator + 1, NULL, 10) : 0,
		bits_of(info, "cyc"),
		pmu_number(info->pmu, "max_nonturbo_ratio", 10, 0),
		0, // The length of an address filter.
	};
	record_put_bytes(&info->out, words, sizeof(words));
}

/** The register TRCCONFIGR, which the driver will make of the event's terms. */
static uint64_t etm_configuration(const struct aux_description *info)
{
	enum {
		BB = 1 << 3,
		CCI = 1 << 4,
		CID = 1 << 6,
		VMID = 1 << 7,
		TS = 1 << 11,
		RS = 1 << 12,
		VMIDOPT = 1 << 15
	};
	// "contextid" is one of the two that have a number, where those exist.
	const struct {
		const char *term;
		uint64_t bits;
	} terms[] = {
		{ "branch_broadcast", BB },
		{ "cycacc", CCI },
		{ bits_of(info, "contextid1") ? "contextid1" : "contextid", CID },
		{ "contextid2", VMID | VMIDOPT },
		{ "timestamp", TS },
		{ "retstack", RS },
	};
	uint64_t value = 0;

	for (size_t i = 0; i < ARRAY_SIZE(terms); i++)
		if (info->event->attr.config & bits_of(info, terms[i].term))
			value |= terms[i].bits;
	return value;
}

static uint64_t etm_register(const struct pmu *pmu, int cpu, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "cpu%d/%s", cpu, name);
	return pmu_number(pmu, path, 16, 0);
}

static struct error *describe_etm_cpu(struct aux_description *info, int cpu)
{
	enum { FIRST_TRACE_ID = 0x10, ETE_ARCHITECTURE = 0x5a13 };
	const struct pmu *pmu = info->pmu;
	uint64_t architecture = etm_register(pmu, cpu, "mgmt/trcdevarch");
	bool is_ete = (uint16_t)architecture == ETE_ARCHITECTURE;
	const uint64_t words[] = {
		is_ete ? ETE_MAGIC : ETM4_MAGIC,
		cpu,
		7 + is_ete, // How many follow.
		etm_configuration(info),
		FIRST_TRACE_ID + 2 * (uint64_t)cpu, // Newer kernels choose, and say so in records.
		etm_register(pmu, cpu, "trcidr/trcidr0"),
		etm_register(pmu, cpu, "trcidr/trcidr1"),
		etm_register(pmu, cpu, "trcidr/trcidr2"),
		etm_register(pmu, cpu, "trcidr/trcidr8"),
		etm_register(pmu, cpu, "mgmt/trcauthstatus"),
	};

	if (!etm_register(pmu, cpu, "trcidr/trcidr0"))
		return error_hint(error_new(ERROR_UNSUPPORTED, "CPU %d has no ETMv4 or ETE", cpu),
				  "choose the CPUs that have one with -C");
	record_put_bytes(&info->out, words, sizeof(words));
	if (is_ete)
		record_put_u64(&info->out, architecture);
	return NULL;
}

static struct error *describe_etm(struct aux_description *info)
{
	enum { VERSION = 1 };
	SCOPED(vec) struct int_vec cpus = {};

	TRY(target_list_cpus(info->live->options.target, &cpus));
	record_put_u64(&info->out, INFO_CORESIGHT);
	record_put_u64(&info->out, VERSION);
	record_put_u64(&info->out, (uint64_t)info->pmu->type << 32 | cpus.count);
	record_put_u64(&info->out, info->live->options.aux.snapshots);
	vec_for_each(cpu, &cpus)
		TRY(describe_etm_cpu(info, *cpu));
	return NULL;
}

struct error *aux_store_describe(struct live *live, struct writer *writer)
{
	const struct perf_event_mmap_page *control = drain_aux_control(live->sampler.samples);
	struct aux_description info = { .live = live, .event = aux_event_of(live->options.events) };
	struct pmu_set *pmus;

	if (!control)
		return NULL;
	TRY(event_list_pmus(live->options.events, &pmus));
	info.pmu = pmu_by_type(pmus, info.event->attr.type);
	info.conversion = read_conversion(control);
	if (info.conversion.is_known) {
		info.out = record_begin(&live->made, RECORD_TIME_CONV, 0);
		record_put_bytes(&info.out, &info.conversion, sizeof(info.conversion));
		TRY(writer_add(writer, record_end(&info.out)));
	}

	info.out = record_begin(&live->made, RECORD_AUXTRACE_INFO, 0);
	if (info.pmu->aux == AUX_INTEL_PT) {
		describe_pt(&info);
	} else if (info.pmu->aux == AUX_CORESIGHT) {
		TRY(describe_etm(&info));
	} else {
		const uint64_t words[] = { INFO_ARM_SPE, info.pmu->type,
					   !live->options.per_thread };
		record_put_bytes(&info.out, words, sizeof(words));
	}
	if (!record_end(&info.out))
		return error_hint(error_new(ERROR_LIMIT,
					    "a recording cannot describe so many tracers"),
				  "choose fewer CPUs with -C");
	return writer_add(writer, &live->made.record);
}

struct error *aux_store_add(struct aux_store *store, const struct record *record,
			    const struct side_record *side, struct writer *writer)
{
	const struct aux_piece *piece = aux_piece_decode(record);

	if (side->type == PERF_RECORD_AUX) {
		store->truncations += !!(side->aux.flags & PERF_AUX_FLAG_TRUNCATED);
		store->collisions += !!(side->aux.flags & PERF_AUX_FLAG_COLLISION);
	}
	if (!piece)
		return writer_add(writer, record);
	// A packet may straddle two pieces, and decoders take each stored chunk for whole packets.
	store->chunk.length = piece->at ? store->chunk.length : 0;
	text_bytes(&store->chunk, piece->bytes, piece->size);
	TRY(text_flush(&store->chunk));
	if (store->chunk.length < piece->chunk.size)
		return NULL;
	return writer_add_aux(writer, &piece->chunk, store->chunk.data);
}

void aux_store_explain(const struct aux_store *store, struct notices *notices)
{
	if (store->truncations)
		notice(notices,
		       "the AUX area was full %" PRIu64 " time%s, so the trace has gaps: "
		       "give it more room with -m ,PAGES",
		       store->truncations, store->truncations == 1 ? "" : "s");
	if (store->collisions)
		notice(notices,
		       "the hardware dropped samples that overlapped: raise the period with -c");
}
