/* Backends' settings, the requests that they get, and their answers. */
#include "export/address.h"
#include "export/answer.h"
#include "export/plan.h"
#include "export/secrets.h"
#include "fields.h"
#include "profiles.h"

static void assert_url(struct backend_settings settings, const char *expected)
{
	AUTO_CLEAR(address_clear) struct address address = {};

	assert_int_equal(backend_settings_check(&settings, NULL), 0);
	assert_int_equal(address_resolve(&settings, &address, NULL), 0);
	assert_string_equal(address.url, expected);
}
#define SETTINGS(kind, ...) ((struct backend_settings){ .type = kind, .url = __VA_ARGS__ })

static void a_base_gets_its_backends_path(void **state)
{
	assert_url(SETTINGS("otlp", "http://h:1/"), "http://h:1/v1development/profiles");
	assert_url(SETTINGS("otlp", "https://h/v1development/profiles"),
		   "https://h/v1development/profiles");
	assert_url(SETTINGS("pyroscope", "https://[::1]:2/a?b=c"),
		   "https://[::1]:2/a/push.v1.PusherService/Push?b=c");
	assert_url(SETTINGS("parca", "grpcs://h"),
		   "https://h/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw");
	assert_url(SETTINGS("datadog", "unix:///run/a.socket"),
		   "http://localhost/profiling/v1/input");
	assert_url(SETTINGS("datadog", "https://h", .api_key_file = "k"),
		   "https://h/api/v2/profile");
}

static void bad_settings_are_refused_without_their_secrets(void **state)
{
	const struct backend_settings bad[] = {
		SETTINGS("jaeger", "http://h"),
		SETTINGS("otlp", "me:hunter2@h:4318"),
		SETTINGS("otlp", "ftp://me:hunter2@h"),
		SETTINGS("otlp", "http://me:hunter2/x@h:port"),
		SETTINGS("otlp", "http://me:hunter2?@h:port"),
		SETTINGS("otlp", "http://h:port?key=hunter2"),
		SETTINGS("otlp", "unix://relative"),
		SETTINGS("otlp", "http://h", .proxy = "http://me:hunter2@p:port"),
		SETTINGS("otlp", "http://h", .protocol = "http/json"),
		SETTINGS("otlp", "http://h", .name = "../x"),
		SETTINGS("otlp", "http://h", .tenant = "a\r\nb: c"),
		SETTINGS("pyroscope", "grpc://h"),
		SETTINGS("pyroscope", "http://h", .password_file = "p"),
	};
	const struct backend_settings twins[] = { SETTINGS("otlp", "http://a"),
						  SETTINGS("otlp", "http://b"),
						  SETTINGS("parca", "http://c", .name = "otlp-2") };
	struct problem problem;

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(backend_settings_check(&bad[i], &problem), -EINVAL);
		assert_null(strstr(problem.text, "hunter2"));
	}
	assert_int_equal(backend_settings_check_all(twins, 2, NULL), 0);
	assert_int_equal(backend_settings_check_all(twins, 3, NULL), -EINVAL);
}

static void the_standard_variables_are_read(void **state)
{
	AUTO_CLEAR(backend_settings_clear)
	struct backend_settings settings = { .type = strdup("otlp") };

	clearenv();
	assert_false(backend_environment_has_endpoint());
	setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "h:4317", 1);
	setenv("OTEL_EXPORTER_OTLP_INSECURE", "True", 1);
	setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "2500", 1);
	setenv("OTEL_EXPORTER_OTLP_HEADERS", " a = b%20c , key=x=%3D,", 1);
	assert_int_equal(backend_settings_apply_environment(&settings, false, NULL), 0);
	assert_url(settings, "http://h:4317/v1development/profiles");
	assert_int_equal(settings.timeout_ns, 2500 * MILLISECOND_NS);
	assert_string_equal(settings.headers[0].value, "b c");
	assert_string_equal(settings.headers[1].value, "x==");

	setenv("OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", "https://h/own", 1);
	assert_int_equal(backend_settings_apply_environment(&settings, false, NULL), 0);
	assert_url(settings, "https://h/own");
	assert_int_equal(settings.header_count, 2);

	setenv("OTEL_EXPORTER_OTLP_HEADERS", "a=b%0D%0Ac: d", 1);
	assert_int_equal(backend_settings_apply_environment(&settings, false, NULL), -EINVAL);
	clearenv();
}

static void assert_verdict(struct answer answer, enum outcome outcome, const char *reason)
{
	AUTO_CLEAR(verdict_clear) struct verdict verdict = {};

	answer.http_status = answer.http_status ?: 200;
	answer_judge(&answer, &verdict);
	assert_int_equal(verdict.outcome, outcome);
	assert_string_equal(buffer_text(&verdict.reason), reason);
}
#define ANSWER(...) ((struct answer){ __VA_ARGS__ })
#define BODY(text) .body = (text), .body_size = sizeof(text) - 1

static void answers_are_judged_as_the_protocols_say(void **state)
{
	assert_verdict(ANSWER(.is_otlp = true), OUTCOME_ACCEPTED, "");
	assert_verdict(ANSWER(.is_otlp = true, BODY("\x0a\x06\x08\x02\x12\x02no")), OUTCOME_REFUSED,
		       "rejected profiles (2): no");
	assert_verdict(ANSWER(.is_otlp = true, .is_grpc = true, .grpc_status = "0",
			      BODY("\0\0\0\0\x06\x0a\x04\x12\x02hm")),
		       OUTCOME_ACCEPTED, "accepted with a warning: hm");
	assert_verdict(ANSWER(.http_status = 500), OUTCOME_SERVER_FAULT, "HTTP 500");
	assert_verdict(ANSWER(.http_status = 500, .is_otlp = true), OUTCOME_REFUSED, "HTTP 500");
	assert_verdict(ANSWER(.http_status = 502, BODY("<b>\r\n bad\x1b</b>\n")), OUTCOME_TRY_LATER,
		       "HTTP 502: <b> bad </b>");
	assert_verdict(ANSWER(.is_grpc = true), OUTCOME_TRY_LATER,
		       "the answer has no gRPC status; check the port");
	assert_verdict(ANSWER(.is_grpc = true, .grpc_status = "8",
			      .grpc_message = "message%20larger than max"),
		       OUTCOME_TOO_LARGE, "gRPC status 8: message larger than max");
}

static void an_answer_loses_the_secrets_that_it_repeats(void **state)
{
	AUTO_CLEAR(buffer_clear) struct buffer secrets = {};
	AUTO_CLEAR(buffer_clear) struct buffer text = {};

	secrets_add(&secrets, "Token abcdef");
	secrets_add_url(&secrets, "https://me:pass%21@h/?k=query");
	buffer_add_text(&text, "bad abcdef, pass! or query in \"Basic bWU6cGFzcyE=\"");
	secrets_hide(&secrets, &text);
	assert_string_equal(buffer_text(&text),
			    "bad [hidden], [hidden] or [hidden] in \"[hidden]\"");
}

static int64_t pushed_total(const struct request *request)
{
	struct reader series = field_of(reader_of(request->body.data, request->body.size), 1).bytes;
	struct reader raw = field_of(field_of(series, 2).bytes, 1).bytes;
	AUTO(profile_free) struct profile *profile = NULL;

	assert_int_equal(format_read(raw.data, raw.size, NULL, &profile, NULL), 0);
	return total_of(profile, "cpu") + total_of(profile, "off-cpu") + total_of(profile, "heap");
}

/* A restart plans the rest of a batch anew, perhaps under another size limit. */
static void requests_split_and_resume_without_loss_or_overlap(void **state)
{
	const struct backend_settings settings = SETTINGS("pyroscope", "http://h");

	for (size_t seed = 0; seed < 10; seed++) {
		AUTO(profile_free) struct profile *profile = random_profile(seed, 3, 400);
		AUTO(profile_free) struct profile *again = random_profile(seed, 3, 400);
		AUTO_CLEAR(plan_clear) struct plan first = {};
		AUTO_CLEAR(plan_clear) struct plan rest = {};
		int64_t left = total_of(profile, "cpu") + total_of(profile, "off-cpu") +
			       total_of(profile, "heap");
		size_t done = 0;

		assert_int_equal(plan_make(&first, &settings, profile, 0, 8 * KIB), 0);
		assert_true(first.count > 9);
		for (size_t i = 0; i < seed; i++) {
			assert_true(first.requests[i].plain_size <= 8 * KIB);
			left -= pushed_total(&first.requests[i]);
			done += first.requests[i].sample_count;
		}
		assert_int_equal(plan_make(&rest, &settings, again, done, MIB), 0);
		for (size_t i = 0; i < rest.count; i++)
			left -= pushed_total(&rest.requests[i]);
		assert_int_equal(left, 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_base_gets_its_backends_path),
		cmocka_unit_test(bad_settings_are_refused_without_their_secrets),
		cmocka_unit_test(the_standard_variables_are_read),
		cmocka_unit_test(answers_are_judged_as_the_protocols_say),
		cmocka_unit_test(an_answer_loses_the_secrets_that_it_repeats),
		cmocka_unit_test(requests_split_and_resume_without_loss_or_overlap),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
