#include "event/vendor.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "base/dynlib.h"
#include "base/file.h"
#include "base/text.h"

#if HAVE_PFM
#include <perfmon/pfmlib_perf_event.h>

// clang-format off
#define PFM_FUNCTIONS(X) \
	X(pfm_initialize) X(pfm_strerror) X(pfm_get_os_event_encoding) X(pfm_get_pmu_info) \
	X(pfm_get_event_next) X(pfm_get_event_info) X(pfm_get_event_attr_info)
// clang-format on
DEFINE_DYNLIB(libpfm, DYNLIB_PFM, PFM_FUNCTIONS)

#define MOST_MODELS 4096 // The library that is loaded may know more than PFM_PMU_MAX.

static struct error *start(struct libpfm *pfm)
{
	TRY(libpfm_load(pfm));
	int status = pfm->pfm_initialize();
	if (status != PFM_SUCCESS)
		return error_new(ERROR_NOT_FOUND, "libpfm4 does not know this CPU: %s",
				 pfm->pfm_strerror(status));
	return NULL;
}

/** libpfm4 also has models for the kernel's generic events, which are named elsewhere. */
static bool is_vendor_model(const struct libpfm *pfm, pfm_pmu_t id, pfm_pmu_info_t *model)
{
	*model = (pfm_pmu_info_t){ .size = sizeof(*model) };
	return pfm->pfm_get_pmu_info(id, model) == PFM_SUCCESS && model->is_present &&
	       model->type != PFM_PMU_TYPE_OS_GENERIC;
}

// Intel names the events of its fixed counters, which libpfm4 lacks for most models.
static const struct {
	const char *name, *equivalent;
} fixed_events[] = {
	{ "INST_RETIRED.ANY", "INST_RETIRED.ANY_P" },
	{ "CPU_CLK_UNHALTED.THREAD", "CPU_CLK_UNHALTED.THREAD_P" },
	{ "CPU_CLK_UNHALTED.THREAD_ANY", "CPU_CLK_UNHALTED.THREAD_P:t=1" },
	{ "CPU_CLK_UNHALTED.REF_TSC", "UNHALTED_REFERENCE_CYCLES" },
};

/** libpfm4 ends the name of a hybrid's model with that of its core: Gracemont, Crestmont... */
static bool is_model_of(const pfm_pmu_info_t *model, const char *core_kind)
{
	static const char *const efficient[] = { "_grt", "_cmt", "_skt", "_dkt" };
	bool is_efficient = false;
	for (size_t at = 0; at < ARRAY_SIZE(efficient); at++)
		is_efficient |= ends_with(model->name, efficient[at]);
	return model->type == PFM_PMU_TYPE_CORE &&
	       is_efficient == (strcmp(core_kind, "cpu_core") != 0);
}

/** Without a model's name, libpfm4 would give every kind of core the code of the first. */
static struct error *qualify(const struct libpfm *pfm, const char *core_kind, struct text *name)
{
	for (pfm_pmu_t id = PFM_PMU_NONE; id < MOST_MODELS; id++) {
		pfm_pmu_info_t model;
		if (is_vendor_model(pfm, id, &model) && is_model_of(&model, core_kind)) {
			text_printf(name, "%s::", model.name);
			return NULL;
		}
	}
	return error_new(ERROR_NOT_FOUND, "libpfm4 does not know %s", core_kind);
}

struct error *vendor_event_encode(const char *name, const char *core_kind,
				  struct perf_event_attr *attr)
{
	for (size_t at = 0; at < ARRAY_SIZE(fixed_events); at++)
		if (!strcasecmp(name, fixed_events[at].name))
			name = fixed_events[at].equivalent;

	struct libpfm pfm;
	TRY(start(&pfm));
	SCOPED(text) struct text in_full = {};
	if (core_kind && !strstr(name, "::"))
		TRY(qualify(&pfm, core_kind, &in_full));
	text_add(&in_full, name);

	struct perf_event_attr encoded = { .size = sizeof(encoded) };
	pfm_perf_encode_arg_t request = { .attr = &encoded, .size = sizeof(request) };
	int status = pfm.pfm_get_os_event_encoding(text_string(&in_full), PFM_PLM0 | PFM_PLM3,
						   PFM_OS_PERF_EVENT, &request);
	if (status != PFM_SUCCESS)
		return error_new(ERROR_NOT_FOUND, "%s", pfm.pfm_strerror(status));

	pfm_event_info_t event = { .size = sizeof(event) };
	pfm_pmu_info_t model;
	if (pfm.pfm_get_event_info(request.idx, PFM_OS_NONE, &event) != PFM_SUCCESS ||
	    !is_vendor_model(&pfm, event.pmu, &model))
		return error_new(ERROR_NOT_FOUND, "event not found");
	attr->type = encoded.type;
	attr->config = encoded.config;
	attr->config1 = encoded.config1;
	attr->config2 = encoded.config2;
	return NULL;
}

struct vendor_visitor {
	struct libpfm pfm;
	struct error *(*visit)(void *context, const struct vendor_event *event);
	void *context;
};

static struct error *visit_one(const struct vendor_visitor *visitor, const pfm_pmu_info_t *model,
			       const pfm_event_info_t *event, const pfm_event_attr_info_t *umask)
{
	char name[256];
	bool qualified = model->type != PFM_PMU_TYPE_CORE;
	snprintf(name, sizeof(name), "%s%s%s%s%s", qualified ? model->name : "",
		 qualified ? "::" : "", event->name, umask ? "." : "", umask ? umask->name : "");
	for (char *letter = name; *letter; letter++)
		*letter = tolower((unsigned char)*letter);
	struct vendor_event listed = { name, model->name, event->desc, umask ? umask->desc : NULL,
				       event->equiv || (umask && umask->equiv) };
	return visitor->visit(visitor->context, &listed);
}

static struct error *visit_event(const struct vendor_visitor *visitor, const pfm_pmu_info_t *model,
				 int id)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	if (visitor->pfm.pfm_get_event_info(id, PFM_OS_NONE, &event) != PFM_SUCCESS)
		return NULL;
	bool has_umasks = false;
	for (int at = 0; at < event.nattrs; at++) {
		pfm_event_attr_info_t umask = { .size = sizeof(umask) };
		if (visitor->pfm.pfm_get_event_attr_info(id, at, PFM_OS_NONE, &umask) !=
			    PFM_SUCCESS ||
		    umask.type != PFM_ATTR_UMASK)
			continue;
		has_umasks = true;
		TRY(visit_one(visitor, model, &event, &umask));
	}
	return has_umasks ? NULL : visit_one(visitor, model, &event, NULL);
}

struct error *vendor_events_visit(struct error *(*visit)(void *, const struct vendor_event *),
				  void *context)
{
	struct vendor_visitor visitor = { .visit = visit, .context = context };
	TRY(start(&visitor.pfm));
	for (pfm_pmu_t id = PFM_PMU_NONE; id < MOST_MODELS; id++) {
		pfm_pmu_info_t model;
		if (!is_vendor_model(&visitor.pfm, id, &model))
			continue;
		for (int at = model.first_event; at != -1; at = visitor.pfm.pfm_get_event_next(at))
			TRY(visit_event(&visitor, &model, at));
	}
	return NULL;
}
#else
struct error *vendor_event_encode(const char *name, const char *core_kind,
				  struct perf_event_attr *attr)
{
	return dynlib_not_built(DYNLIB_PFM);
}

struct error *vendor_events_visit(struct error *(*visit)(void *, const struct vendor_event *),
				  void *context)
{
	return dynlib_not_built(DYNLIB_PFM);
}
#endif
