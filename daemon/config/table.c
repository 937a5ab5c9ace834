#include "config/table.h"

#include <limits.h>
#include <sys/un.h>

#include "base/array.h"
#include "base/text.h"
#include "base/units.h"
#include "config/address.h"
#include "config/quantity.h"
#include "config/settings.h"

#define LARGEST_PID (1 << 22)

#define FOR_SAMPLERS (FOR_RUN | FOR_RECORD | FOR_TOP)
#define FOR_PROBES (FOR_SAMPLERS | FOR_DOCTOR)
#define FOR_WRITERS (FOR_RECORD | FOR_REPORT)
#define FOR_SENDERS (FOR_RUN | FOR_DOCTOR)
#define FOR_ALL (FOR_PROBES | FOR_REPORT | FOR_STATUS)

#define CHOICES(...)                     \
	.choices = (const char *const[]) \
	{                                \
		__VA_ARGS__, NULL        \
	}
#define AT(member) offsetof(struct settings, member)

static int check_pid(const char *text, struct problem *problem)
{
	uint64_t pid;

	if (text[strspn(text, "0123456789")] || quantity_parse_count(text, NULL, &pid) < 0 ||
	    !pid || pid > LARGEST_PID)
		return problem_set(problem, -EINVAL,
				   "\"%.64s\" is not a process ID; pgrep finds one by name", text);
	return 0;
}

static int check_address(const char *text, struct problem *problem)
{
	struct sockaddr_storage address;

	return address_parse(text, &address, problem);
}

static int check_socket_path(const char *text, struct problem *problem)
{
	size_t longest = sizeof((struct sockaddr_un){}.sun_path) - 1;

	if (strlen(text) > longest)
		return problem_set(problem, -EINVAL,
				   "a socket's path has at most %zu bytes; choose a shorter one",
				   longest);
	return 0;
}

/* Otherwise a rule could hand one tenant's samples to another. */
static int check_not_private(const char *text, struct problem *problem)
{
	if (strstr(text, LABEL_PRIVATE_PREFIX))
		return problem_set(problem, -EINVAL,
				   "labels that start with " LABEL_PRIVATE_PREFIX
				   " are reserved; choose another name");
	return 0;
}

/* clang-format off */
const struct field setting_fields[] = {
	{ "select.pids", FIELD_LIST, AT(pids), "this process and its descendants",
	  "pid", 'p', "PID", FOR_PROBES, .check = check_pid, .traits = FIELD_DAEMON_ONLY },
	{ "select.cgroups", FIELD_LIST, AT(cgroups), "a cgroup v2 directory and all below it",
	  "cgroup", 0, "PATH", FOR_SAMPLERS, .traits = FIELD_DAEMON_ONLY },
	{ "select.units", FIELD_LIST, AT(units), "a systemd unit",
	  "unit", 0, "NAME", FOR_SAMPLERS, .traits = FIELD_DAEMON_ONLY | FIELD_DOCTOR_TOO },
	{ "select.containers", FIELD_LIST, AT(containers), "a container, by name or ID",
	  "container", 0, "NAME", FOR_SAMPLERS, .traits = FIELD_DAEMON_ONLY | FIELD_DOCTOR_TOO },
	{ "select.namespaces", FIELD_LIST, AT(namespaces), "a Kubernetes namespace",
	  "namespace", 0, "NAME", FOR_SAMPLERS, .traits = FIELD_DAEMON_ONLY | FIELD_DOCTOR_TOO },
	{ "select.pods", FIELD_LIST, AT(pods), "a pod, as NAME or NAMESPACE/NAME",
	  "pod", 0, "NAME", FOR_SAMPLERS, .traits = FIELD_DAEMON_ONLY | FIELD_DOCTOR_TOO },
	{ NULL, FIELD_DURATION, AT(duration_ns), "stop after this long, such as 30s or 5m",
	  "duration", 'd', "DURATION", FOR_RECORD, .minimum = MILLISECOND_NS },
	{ "events", FIELD_LIST, AT(events), "cpu, off-cpu, wall, alloc, heap, page-faults, ...",
	  "event", 'e', "EVENT", FOR_PROBES | FOR_REPORT, "cpu", .traits = FIELD_DAEMON_ONLY },
	{ "frequency", FIELD_COUNT, AT(frequency), "samples a second on each CPU",
	  "frequency", 'F', "HZ", FOR_SAMPLERS, "19", 1, SETTINGS_MAX_FREQUENCY, "Hz",
	  .traits = FIELD_DAEMON_ONLY },
	{ "kernel_stacks", FIELD_BOOL, AT(kernel_stacks), "leave out the kernel's frames",
	  "no-kernel-stacks", 0, NULL, FOR_PROBES, "true", .traits = FIELD_FLAG_CLEARS },
	{ "interval", FIELD_DURATION, AT(interval_ns), "the length of one batch",
	  "interval", 0, "DURATION", FOR_RUN, "10s", 100 * MILLISECOND_NS, HOUR_NS },

	{ NULL, FIELD_TEXT, AT(since), "from this time: 10m, 03:00, 2026-01-31T03:00",
	  "since", 0, "TIME", FOR_REPORT },
	{ NULL, FIELD_TEXT, AT(until), "up to this time", "until", 0, "TIME", FOR_REPORT },
	{ NULL, FIELD_PAIRS, AT(where), "only samples with this label; also KEY!=VALUE and globs",
	  "where", 0, "KEY=VALUE", FOR_REPORT },
	{ NULL, FIELD_LIST, AT(bases), "show the difference from this profile",
	  "base", 0, "FILE", FOR_REPORT },
	{ NULL, FIELD_TEXT, AT(base_since), "show the difference from the store, from this time",
	  "base-since", 0, "TIME", FOR_REPORT },
	{ NULL, FIELD_TEXT, AT(base_until), "... and up to this one",
	  "base-until", 0, "TIME", FOR_REPORT },
	{ NULL, FIELD_TEXT, AT(output), "write here, in the format of its ending; - is stdout",
	  "output", 'o', "FILE", FOR_WRITERS },
	{ NULL, FIELD_TEXT, AT(format), "write this format, whatever the ending",
	  "format", 0, "FORMAT", FOR_WRITERS },
	{ NULL, FIELD_TEXT, AT(stats), "at exit, write the JSON of status --json here",
	  "stats", 0, "FILE", FOR_RUN | FOR_RECORD },
	{ NULL, FIELD_BOOL, AT(json), "print JSON", "json", 0, NULL, FOR_STATUS | FOR_DOCTOR },

	{ "memory_limit", FIELD_SIZE, AT(memory_limit), "memory in all, kernel maps included",
	  "memory-limit", 0, "SIZE", FOR_SAMPLERS, "256MiB", 32 * MIB,
	  .traits = FIELD_NEEDS_RESTART },
	{ "probe_budget", FIELD_COUNT, AT(probe_budget), "remove uprobes past this many calls a second",
	  "probe-budget", 0, "CALLS", FOR_SAMPLERS, "100000", 0, 1000000000 },
	{ "cpu_limit", FIELD_PERCENT, AT(cpu_limit), "lower the rate above this share of all CPUs",
	  "cpu-limit", 0, "PERCENT", FOR_SAMPLERS, NULL, 0, 100,
	  .traits = FIELD_ZERO_IS_OFF | FIELD_NEEDS_RESTART | FIELD_DAEMON_ONLY },
	{ "btf", FIELD_TEXT, AT(btf), "the kernel's types, where it has none built in",
	  "btf", 0, "FILE", FOR_PROBES, .traits = FIELD_NEEDS_RESTART },
	{ "allow_unsafe_kernel", FIELD_BOOL, AT(allow_unsafe_kernel),
	  "sample even on a kernel that is known to deadlock",
	  "allow-unsafe-kernel", 0, NULL, FOR_PROBES, .traits = FIELD_NEEDS_RESTART },
	{ "labels", FIELD_PAIRS, AT(labels), "a label for every sample",
	  "label", 0, "KEY=VALUE", FOR_SAMPLERS, .check = check_not_private },
	{ "rules", FIELD_RULES, AT(rules), "include, exclude and relabel workloads",
	  .commands = FOR_SENDERS },

	{ "symbols.source_lines", FIELD_BOOL, AT(symbols.source_lines),
	  "do not read DWARF for files, lines and inlined calls", "no-source-lines", 0, NULL,
	  FOR_PROBES, "true", .traits = FIELD_FLAG_CLEARS | FIELD_NEEDS_RESTART },
	{ "symbols.debug_directories", FIELD_LIST, AT(symbols.debug_directories),
	  "where the host keeps separate debug files", "debug-directory", 0, "DIR",
	  FOR_PROBES, "/usr/lib/debug", .traits = FIELD_NEEDS_RESTART },
	{ "symbols.debuginfod_urls", FIELD_LIST, AT(symbols.debuginfod_urls),
	  "ask this debuginfod server for debug files", "debuginfod", 0, "URL",
	  FOR_PROBES, .traits = FIELD_NEEDS_RESTART | FIELD_IS_URL },
	{ "symbols.debuginfod_cache", FIELD_TEXT, AT(symbols.debuginfod_cache),
	  "keep downloaded debug files here", "debuginfod-cache", 0, "DIR",
	  FOR_PROBES, .traits = FIELD_NEEDS_RESTART },

	{ "store.directory", FIELD_TEXT, AT(store.directory), "where batches are kept",
	  "store", 0, "DIR", FOR_SENDERS | FOR_REPORT, "/var/lib/hostprof",
	  .traits = FIELD_NEEDS_RESTART },
	{ "store.max_size", FIELD_SIZE, AT(store.max_size), "drop the oldest batches past this size",
	  "store-max-size", 0, "SIZE", FOR_RUN, "1GiB", 1024, .traits = FIELD_ZERO_IS_OFF },
	{ "store.max_age", FIELD_DURATION, AT(store.max_age_ns), "drop batches older than this",
	  "store-max-age", 0, "DURATION", FOR_RUN, "7d", SECOND_NS, .traits = FIELD_ZERO_IS_OFF },

	{ "backends", FIELD_BACKENDS, AT(backends), "where batches are sent",
	  .commands = FOR_SENDERS },
	{ NULL, FIELD_BACKEND_URL, 0, "send to an OpenTelemetry receiver",
	  "otlp", 0, "URL", FOR_SENDERS },
	{ NULL, FIELD_BACKEND_URL, 0, "send to Pyroscope", "pyroscope", 0, "URL", FOR_SENDERS },
	{ NULL, FIELD_BACKEND_URL, 0, "send to Parca", "parca", 0, "URL", FOR_SENDERS },
	{ NULL, FIELD_BACKEND_URL, 0, "send to Datadog", "datadog", 0, "URL", FOR_SENDERS },
	{ NULL, FIELD_BACKEND_OPTION, 0, "a setting of the backend before it, such as protocol=grpc",
	  "backend-option", 0, "KEY=VALUE", FOR_SENDERS },

	{ "http.listen", FIELD_TEXT, AT(http.listen), "serve the page and metrics here",
	  "listen", 0, "ADDR:PORT|off", FOR_RUN, "127.0.0.1:7171", .check = check_address,
	  .traits = FIELD_ZERO_IS_OFF | FIELD_NEEDS_RESTART },
	{ "http.token_file", FIELD_TEXT, AT(http.token_file),
	  "the page's token, made if absent; by default STORE/token",
	  "token-file", 0, "FILE", FOR_RUN, .traits = FIELD_NEEDS_RESTART },
	{ "http.hosts", FIELD_LIST, AT(http.hosts), "names by which browsers may ask for the page",
	  .commands = FOR_RUN, .traits = FIELD_NEEDS_RESTART },

	{ "socket.path", FIELD_TEXT, AT(socket.path), "the daemon's Unix socket",
	  "socket", 0, "PATH|off", FOR_PROBES | FOR_STATUS, "/run/hostprof/hostprof.sock",
	  .check = check_socket_path, .traits = FIELD_ZERO_IS_OFF | FIELD_NEEDS_RESTART },
	{ "socket.events", FIELD_LIST, AT(socket.events), "events that callers may record",
	  .commands = FOR_RUN, "cpu" },
	{ "socket.max_recordings", FIELD_COUNT, AT(socket.max_recordings), "recordings at once",
	  .commands = FOR_RUN, "4", 0, 16 },
	{ "socket.max_recordings_per_caller", FIELD_COUNT, AT(socket.max_recordings_per_caller),
	  "recordings at once for one caller", .commands = FOR_RUN, "2", 1, 16 },
	{ "socket.max_starts_per_minute", FIELD_COUNT, AT(socket.max_starts_per_minute),
	  "recordings that one caller may start in a minute", .commands = FOR_RUN, "20", 1, 6000 },
	{ "socket.max_frequency", FIELD_COUNT, AT(socket.max_frequency), "the highest rate",
	  .commands = FOR_RUN, "999", 1, SETTINGS_MAX_FREQUENCY, "Hz" },
	{ "socket.max_duration", FIELD_DURATION, AT(socket.max_duration_ns), "the longest recording",
	  .commands = FOR_RUN, "5m", SECOND_NS, DAY_NS },

	{ "kubernetes.mode", FIELD_CHOICE, AT(kubernetes.mode), "whether to label pods",
	  .commands = FOR_PROBES, CHOICES("auto", "on", "off"), .traits = FIELD_NEEDS_RESTART },
	{ "kubernetes.node_name", FIELD_TEXT, AT(kubernetes.node_name), "this node's name",
	  .commands = FOR_PROBES, .traits = FIELD_NEEDS_RESTART },
	{ "kubernetes.api_url", FIELD_TEXT, AT(kubernetes.api_url), "the API server",
	  .commands = FOR_PROBES, .traits = FIELD_NEEDS_RESTART | FIELD_IS_URL },
	{ "kubernetes.service_account_directory", FIELD_TEXT,
	  AT(kubernetes.service_account_directory), "holds token and ca.crt",
	  .commands = FOR_PROBES, "/var/run/secrets/kubernetes.io/serviceaccount",
	  .traits = FIELD_NEEDS_RESTART },
	{ "kubernetes.log_directory", FIELD_TEXT, AT(kubernetes.log_directory),
	  "holds the kubelet's pods/ and containers/",
	  .commands = FOR_PROBES, "/var/log", .traits = FIELD_NEEDS_RESTART },
	{ "kubernetes.pod_labels", FIELD_LIST, AT(kubernetes.pod_labels),
	  "pod labels to put on samples", .commands = FOR_PROBES, .traits = FIELD_NEEDS_RESTART },
	{ "kubernetes.opt_in", FIELD_BOOL, AT(kubernetes.opt_in), "profile only annotated pods",
	  .commands = FOR_PROBES, .traits = FIELD_NEEDS_RESTART },
	{ "kubernetes.skip_unknown", FIELD_BOOL, AT(kubernetes.skip_unknown),
	  "leave out pods until the API has described them",
	  .commands = FOR_PROBES, .traits = FIELD_NEEDS_RESTART },
	{ "docker_directory", FIELD_TEXT, AT(docker_directory), "where Docker keeps containers' names",
	  .commands = FOR_PROBES, "/var/lib/docker", .traits = FIELD_NEEDS_RESTART },

	{ "log.level", FIELD_CHOICE, AT(log.level), "error, warning, info or debug",
	  "log-level", 0, "LEVEL", FOR_ALL, "info", CHOICES("error", "warning", "info", "debug"),
	  .traits = FIELD_DAEMON_ONLY },
	{ "log.format", FIELD_CHOICE, AT(log.format), "auto, text, json or journal",
	  "log-format", 0, "FORMAT", FOR_ALL, "auto", CHOICES("auto", "text", "json", "journal"),
	  .traits = FIELD_DAEMON_ONLY },
	{ NULL, FIELD_BOOL, AT(quiet), "print only warnings and errors", "quiet", 'q', NULL, FOR_ALL },
	{ NULL, FIELD_BOOL, AT(verbose), "print debug messages", "verbose", 'v', NULL, FOR_ALL },
	{ NULL, FIELD_TEXT, AT(file), "the settings, by default " SETTINGS_DEFAULT_FILE,
	  "config", 'c', "FILE", FOR_ALL },
	{ NULL, FIELD_ASSIGNMENT, 0, "any setting of the file, such as kubernetes.mode=off",
	  "set", 0, "KEY=VALUE", FOR_ALL },
	{ NULL, FIELD_BOOL, AT(help), "print this help", "help", 'h', NULL, FOR_ALL },
	{},
};

#define BACKEND(key, type, member) key, type, offsetof(struct backend_settings, member)
#define BACKEND_TEXT(member) BACKEND(#member, FIELD_TEXT, member)

const struct field backend_fields[] = {
	{ BACKEND_TEXT(type), "otlp, pyroscope, parca or datadog", .traits = FIELD_IS_WORD },
	{ BACKEND_TEXT(name), "in status, and of its cursor" },
	{ BACKEND_TEXT(url), "the base URL", .traits = FIELD_IS_URL },
	{ BACKEND_TEXT(path), "after the base, in place of the usual one", .traits = FIELD_IS_URL },
	{ BACKEND_TEXT(protocol), "for OTLP, http or grpc", .traits = FIELD_IS_WORD },
	{ BACKEND_TEXT(compression), "for OTLP, gzip, zstd or none", .traits = FIELD_IS_WORD },
	{ BACKEND("timeout", FIELD_DURATION, timeout_ns), "for one request",
	  .minimum = MILLISECOND_NS, .maximum = HOUR_NS },
	{ BACKEND("max_request_size", FIELD_SIZE, max_request_bytes), "larger batches are split",
	  .minimum = 1024 },
	{ BACKEND("process_labels", FIELD_BOOL, process_labels), "send PID and thread labels" },
	{ BACKEND("omit_process_labels", FIELD_BOOL, omit_process_labels), "leave them out" },
	{ BACKEND_TEXT(tenant), "for backends that have several" },
	{ BACKEND_TEXT(bearer_token_file), "holds a bearer token" },
	{ BACKEND_TEXT(username), "for basic authentication" },
	{ BACKEND_TEXT(password_file), "holds its password" },
	{ BACKEND_TEXT(api_key_file), "holds a Datadog key" },
	{ BACKEND("headers", FIELD_HEADERS, headers), "added to each request" },
	{ BACKEND_TEXT(ca_file), "the authorities to trust" },
	{ BACKEND_TEXT(cert_file), "a client certificate" },
	{ BACKEND_TEXT(key_file), "its key" },
	{ BACKEND("insecure_skip_verify", FIELD_BOOL, insecure_skip_verify), "trust any server" },
	{ BACKEND_TEXT(proxy), "a URL, or none", .traits = FIELD_IS_URL },
	{},
};

#define RULE(member) #member, FIELD_PAIRS, offsetof(struct rule, member)

const struct field rule_fields[] = {
	{ RULE(include), "profile what has these labels", .check = check_not_private },
	{ RULE(exclude), "leave out what has these labels", .check = check_not_private },
	{ RULE(match), "relabel only what has these labels", .check = check_not_private },
	{ RULE(set), "labels to add; an empty value removes one", .check = check_not_private },
	{ RULE(rename), "old keys to new ones", .check = check_not_private },
	{},
};
/* clang-format on */

_Static_assert(ARRAY_SIZE(setting_fields) <= SETTINGS_MAX_FIELDS, "each row needs an origin");
