/*
 * deny HOW CALL COMMAND...: runs the command with bpf or perf_event_open forbidden.
 *   errno, kill  by a seccomp filter
 *   module       by a security module's program, for the whole machine: only in a guest
 */
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <string.h>
#include <unistd.h>

static int deny_by_module(const char *hook)
{
	static const struct bpf_insn code[] = { { BPF_ALU64 | BPF_MOV, .imm = -EACCES },
						{ BPF_JMP | BPF_EXIT } };
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_LSM_MAC,
		    .attach_btf_id = libbpf_find_vmlinux_btf_id(hook, BPF_LSM_MAC));
	int program = bpf_prog_load(BPF_PROG_TYPE_LSM, "deny", "GPL", code, 2, &options);
	int link = program < 0 ? program : bpf_raw_tracepoint_open(NULL, program);

	/* The command inherits the link, so the policy ends with it. */
	return link < 0 ? link : fcntl(link, F_SETFD, 0);
}

static int deny_by_filter(uint32_t action, const char *call)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	return seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0)
		       ?: seccomp_load(filter);
}

int main(int argc, char **argv)
{
	if (argc < 4)
		return 2;

	uint32_t action = strcmp(argv[1], "kill") ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_KILL_PROCESS;

	if (strcmp(argv[1], "module") ? deny_by_filter(action, argv[2]) : deny_by_module(argv[2]))
		err(2, "cannot deny %s", argv[2]);
	execvp(argv[3], argv + 3);
	err(2, "%s", argv[3]);
}
