#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "format/spelling.h"
#include "serve/client.h"

#define LONGEST_STATUS (1 << 20)
#define HEADING "%-12s"

static long long count_at(const json_t *object, const char *key)
{
	return json_integer_value(json_object_get(object, key));
}

static double number_at(const json_t *object, const char *key)
{
	return json_number_value(json_object_get(object, key));
}

static bool add_text_at(struct buffer *out, const char *before, const json_t *object,
			const char *key)
{
	const char *text = json_string_value(json_object_get(object, key));

	if (!text || !*text)
		return false;
	buffer_add_text(out, before);
	text_add_printable(out, text, strlen(text));
	return true;
}

static void add_bytes_at(struct buffer *out, const json_t *object, const char *key,
			 const char *after)
{
	spell_amount(out, count_at(object, key), UNIT_BYTES);
	buffer_add_text(out, after);
}

static void add_span(struct buffer *out, double seconds)
{
	long long minutes = (long long)seconds / 60;

	if (minutes >= 60)
		buffer_printf(out, "%lld h %lld min", minutes / 60, minutes % 60);
	else if (minutes)
		buffer_printf(out, "%lld min", minutes);
	else
		buffer_printf(out, "%.0f s", seconds);
}

static void add_reasons(struct buffer *out, const char *heading, json_t *reasons)
{
	const char *reason, *separator = "";
	json_t *count;

	buffer_printf(out, HEADING, heading);
	json_object_foreach(reasons, reason, count) {
		if (!json_integer_value(count))
			continue;
		buffer_printf(out, "%s%lld ", TAKE(separator, ", "), json_integer_value(count));
		text_add_printable(out, reason, strlen(reason));
	}
	buffer_add_text(out, *separator ? "\n" : "none\n");
}

static void describe_sampling(json_t *status, struct buffer *out)
{
	json_t *samples = json_object_get(status, "samples"), *event;
	json_t *memory = json_object_get(status, "memory"), *cpu = json_object_get(status, "cpu");
	double uptime = number_at(status, "uptime_seconds");
	size_t i;

	buffer_printf(out, HEADING "%s, up ", "Daemon",
		      json_is_true(json_object_get(status, "ready")) ? "sampling" : "NOT SAMPLING");
	add_span(out, uptime);
	add_text_at(out, ", version ", status, "version");
	buffer_printf(out, "\n" HEADING, "Events");
	json_array_foreach(json_object_get(status, "events"), i, event) {
		buffer_add_text(out, i ? ", " : "");
		text_add_printable(out, json_string_value(event), json_string_length(event));
	}
	buffer_printf(out, " at %lld Hz on %lld CPUs\n", count_at(samples, "frequency"),
		      count_at(samples, "cpus"));
	buffer_printf(out, HEADING "%lld taken, %lld stored, %lld finished in user space\n",
		      "Samples", count_at(samples, "taken"), count_at(samples, "stored"),
		      count_at(samples, "cold"));
	add_reasons(out, "Lost", json_object_get(samples, "lost"));
	add_reasons(out, "Incomplete", json_object_get(samples, "incomplete"));
	buffer_printf(out,
		      HEADING "%.2f s in user space, %.2f s in the kernel: %.2f%% of one CPU\n",
		      "CPU", number_at(cpu, "user_seconds"), number_at(cpu, "sampler_seconds"),
		      100 * (number_at(cpu, "user_seconds") + number_at(cpu, "sampler_seconds")) /
			      (uptime > 0 ? uptime : 1));
	buffer_printf(out, HEADING, "Memory");
	add_bytes_at(out, memory, "resident_bytes", " resident, ");
	add_bytes_at(out, memory, "kernel_bytes", " in the kernel\n");
}

static void describe_delivery(json_t *status, struct buffer *out)
{
	json_t *store = json_object_get(status, "store"), *backend;
	size_t i;

	buffer_printf(out, HEADING "%lld batches, ", "Store", count_at(store, "batches"));
	add_bytes_at(out, store, "bytes", ", over ");
	add_span(out, number_at(store, "newest_time") - number_at(store, "oldest_time"));
	buffer_printf(out, "; %lld failed, %lld expired, %lld corrupt\n", count_at(store, "failed"),
		      count_at(store, "expired"), count_at(store, "corrupt"));
	json_array_foreach(json_object_get(status, "backends"), i, backend) {
		buffer_printf(out, HEADING, "Backend");
		add_text_at(out, "", backend, "name");
		add_text_at(out, " at ", backend, "url");
		buffer_printf(out, ": %lld sent, %lld pending, %lld dropped",
			      count_at(backend, "sent"), count_at(backend, "pending"),
			      count_at(backend, "dropped"));
		add_text_at(out, "; last error: ", backend, "last_error");
		buffer_add_byte(out, '\n');
	}
}

static void describe_workloads(json_t *status, struct buffer *out)
{
	json_t *kubernetes = json_object_get(status, "kubernetes"), *runtime;
	size_t i;

	if (count_at(kubernetes, "pods") || count_at(kubernetes, "errors")) {
		buffer_printf(out, HEADING "%lld pods", "Kubernetes", count_at(kubernetes, "pods"));
		add_text_at(out, ", source: ", kubernetes, "source");
		add_text_at(out, "; last error: ", kubernetes, "last_error");
		buffer_add_byte(out, '\n');
	}
	json_array_foreach(json_object_get(status, "runtimes"), i, runtime) {
		buffer_printf(out, HEADING "process %lld", "Runtime", count_at(runtime, "pid"));
		add_text_at(out, ": ", runtime, "runtime");
		add_text_at(out, "; native frames only: ", runtime, "problem");
		buffer_add_byte(out, '\n');
	}
}

int command_status(const struct settings *settings)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	struct output output = { .fd = STDOUT_FILENO };
	struct problem problem;
	autoclose int fd = client_connect(settings->socket.path, &problem);

	if (fd < 0 || client_request(fd, "/v1/status", &problem) < 0)
		return command_fail(&problem);
	file_read_fd(fd, LONGEST_STATUS, &text);

	AUTO(json_decref) json_t *status = json_loads(buffer_text(&text), 0, NULL);

	if (!json_is_object(status)) {
		problem_set(&problem, -EBADMSG,
			    "%s does not answer as hostprof does; check --socket",
			    settings->socket.path);
		return command_fail(&problem);
	}
	if (settings->json)
		return output_write_json(&output, status, &problem) < 0 ? command_fail(&problem)
									: EXIT_SUCCESS;
	buffer_truncate(&text, 0);
	describe_sampling(status, &text);
	describe_delivery(status, &text);
	describe_workloads(status, &text);
	return command_print(&text);
}
