/* Runs the BPF program `probe` on the calling process. Its answer lands in the common tables. */
#pragma once

#include <bpf/bpf.h>

struct probe {
	int fd;
	uint32_t slot; /* of its scratch space */
};

static inline int probe_run(struct probe probe, uint64_t address)
{
	uint64_t arguments[] = { address, probe.slot };
	LIBBPF_OPTS(bpf_test_run_opts, options, .ctx_in = arguments,
		    .ctx_size_in = sizeof(arguments));

	return bpf_prog_test_run_opts(probe.fd, &options);
}
