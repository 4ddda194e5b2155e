// Runs where a binary starts. See semaphores.h.

#include "probe/install/raiser_abi.h"
#include "system/program.bpf.h"

const volatile __u32 site_count, instruction_pointer_word;
struct raised_site sites[RAISER_SITES];
__u32 failures;

SEC("kprobe")
int at_start(const __u64 *registers)
{
	char *here = NULL;

	bpf_probe_read_kernel(&here, sizeof(here), registers + instruction_pointer_word);
	for (__u32 i = 0; i < site_count; i++) {
		const struct raised_site *site = &sites[i];
		__u16 count = 0;
		__u8 byte = 0;

		// A page with a probe in it is always present.
		if (bpf_probe_read_user(&byte, sizeof(byte), here + site->code) ||
		    byte == site->first_byte)
			continue;
		bpf_probe_read_user(&count, sizeof(count), here + site->semaphore);
		if (count < site->rank)
			failures |= !!bpf_probe_write_user(here + site->semaphore, &site->rank,
							   sizeof(count));
	}
	return 0;
}
