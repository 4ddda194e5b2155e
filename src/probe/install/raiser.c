#include "probe/install/raiser.h"

#include "system/bpf.h"

#if HAVE_BPF

#include <elf.h>
#include <errno.h>

#include "arch/arch.h"

#include "raiser.bpf.h"

enum { X86_64_IP_WORD = 16, ARM64_PC_WORD = 32 }; // Of struct pt_regs.

static struct error *start_raiser(struct raiser_bpf *bpf, const char *path, uint64_t start,
				  const struct raised_site *sites, size_t count)
{
	bpf->rodata->site_count = count;
	bpf->rodata->instruction_pointer_word = arch_host()->elf_machine == EM_AARCH64 ?
							ARM64_PC_WORD :
							X86_64_IP_WORD;
	if (raiser_bpf__load(bpf))
		return bpf_refusal("5.5");
	memcpy(bpf->bss->sites, sites, count * sizeof(*sites));
	bpf->links.at_start = bpf_program__attach_uprobe(bpf->progs.at_start, false, -1, path,
							 start);
	return bpf->links.at_start ? NULL : error_os(errno, "cannot probe its start");
}

struct error *raiser_create(const char *path, uint64_t start, const struct raised_site *sites,
			    size_t count, struct raiser_bpf **ret)
{
	if (count > RAISER_SITES)
		return error_new(ERROR_LIMIT, "more than %d of its sites are probed", RAISER_SITES);
	bpf_silence();
	*ret = raiser_bpf__open();
	struct error *err = *ret ? start_raiser(*ret, path, start, sites, count) :
				   bpf_refusal("5.5");
	if (err)
		raiser_bpf__destroy(TAKE(*ret));
	return err;
}

bool raiser_destroy(struct raiser_bpf *raiser)
{
	bool has_failed = raiser && raiser->bss->failures;

	raiser_bpf__destroy(raiser);
	return !has_failed;
}

#else

struct error *raiser_create(const char *path, uint64_t start, const struct raised_site *sites,
			    size_t count, struct raiser_bpf **ret)
{
	return bpf_not_built();
}

bool raiser_destroy(struct raiser_bpf *raiser)
{
	return true;
}

#endif
