// Stands in for a libpfm4 that knows a hybrid CPU: two models, with one event that they encode
// apart.
#include <perfmon/pfmlib_perf_event.h>
#include <string.h>
#include <strings.h>

enum { BIG = PFM_PMU_MAX + 80, SMALL }; // It is newer than the header.

static const struct {
	const char *name;
	uint64_t near_call;
} models[] = { [BIG] = { "adl_glc", 0x2c4 }, [SMALL] = { "adl_grt", 0xf9c4 } };

pfm_err_t pfm_initialize(void)
{
	return PFM_SUCCESS;
}

const char *pfm_strerror(int code)
{
	return "not found";
}

pfm_err_t pfm_get_pmu_info(pfm_pmu_t id, pfm_pmu_info_t *model)
{
	if ((int)id != BIG && (int)id != SMALL)
		return PFM_ERR_NOTSUPP;
	model->name = models[id].name;
	model->type = PFM_PMU_TYPE_CORE;
	model->is_present = 1;
	model->first_event = -1;
	return PFM_SUCCESS;
}

pfm_err_t pfm_get_os_event_encoding(const char *text, int levels, pfm_os_t os, void *argument)
{
	pfm_perf_encode_arg_t *request = argument;
	const char *colons = strstr(text, "::");
	if (strcasecmp(colons ? colons + 2 : text, "BR_INST_RETIRED.NEAR_CALL") != 0)
		return PFM_ERR_NOTFOUND;
	request->idx = strstr(text, "adl_grt::") ? SMALL : BIG;
	request->attr->type = PERF_TYPE_RAW;
	request->attr->config = models[request->idx].near_call;
	return PFM_SUCCESS;
}

pfm_err_t pfm_get_event_info(int index, pfm_os_t os, pfm_event_info_t *event)
{
	event->pmu = index;
	return PFM_SUCCESS;
}

int pfm_get_event_next(int index)
{
	return -1;
}

pfm_err_t pfm_get_event_attr_info(int index, int at, pfm_os_t os, pfm_event_attr_info_t *info)
{
	return PFM_ERR_INVAL;
}
