#include "export/delivery.h"

#include <inttypes.h>
#include <pthread.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"
#include "base/url.h"
#include "export/adapt.h"
#include "export/cursor.h"
#include "export/plan.h"
#include "export/transfer.h"
#include "format/batch.h"

#define MAX_SPREAD_NS (60 * SECOND_NS)
/* Pauses double from a tenth of the interval to three intervals, within these bounds. */
#define MIN_PAUSE_NS (100 * MILLISECOND_NS)
#define MAX_PAUSE_NS (60 * SECOND_NS)
#define MAX_ASKED_PAUSE_NS (900 * SECOND_NS)
#define MAX_SERVER_FAULTS 5
#define MIN_REQUEST_BYTES (4 * KIB)
#define NOTICE_INTERVAL_NS HOUR_NS

/* The last answer of a kind that was logged. */
struct notice {
	long code;
	uint64_t time_ns;
};

struct delivery {
	struct store *store;
	CURLM *transfers;
	struct backend_settings settings;
	uint64_t interval_ns;
	size_t max_request_bytes;
	struct cursor cursor;

	/* Of the cursor's batch: */
	struct plan plan;
	size_t next_request;
	bool plan_is_stale, any_refused;
	struct transfer *transfer; /* under way */

	uint64_t due_ns, asked_until_ns;  /* monotonic */
	unsigned failures, server_faults; /* in a row */
	bool idle, hurried, stopped;
	struct notice refusal, warning;

	pthread_mutex_t lock; /* of the rest */
	struct backend_status status;
	uint64_t position; /* the cursor's batch */
};

int delivery_new(struct store *store, CURLM *transfers, const char *name, struct delivery **out)
{
	struct delivery *delivery = malloc(sizeof(*delivery));

	if (!delivery)
		return -ENOMEM;
	*delivery = (struct delivery){
		.store = store,
		.transfers = transfers,
		.idle = true,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	text_copy(delivery->status.name, sizeof(delivery->status.name), name);
	cursor_open(&delivery->cursor, store, name);
	delivery->position = delivery->cursor.batch;
	*out = delivery;
	return 0;
}

static void end_transfer(struct delivery *delivery)
{
	if (delivery->transfer)
		libcurl.multi_remove_handle(delivery->transfers,
					    transfer_handle(delivery->transfer));
	transfer_free(TAKE_PTR(delivery->transfer));
}

void delivery_free(struct delivery *delivery)
{
	if (!delivery)
		return;
	end_transfer(delivery);
	plan_clear(&delivery->plan);
	cursor_close(&delivery->cursor);
	backend_settings_clear(&delivery->settings);
	free(delivery);
}

const char *delivery_name(const struct delivery *delivery)
{
	return delivery->status.name;
}

/* Copies what fits, and no part of a character. */
static void copy_whole_characters(char *to, size_t capacity, const char *text)
{
	size_t length = strnlen(text, capacity - 1);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	text_copy(to, length + 1, text);
}

void delivery_configure(struct delivery *delivery, struct backend_settings *settings,
			uint64_t interval_ns)
{
	struct backend_status *status = &delivery->status;
	AUTO_CLEAR(buffer_clear) struct buffer url = {};

	backend_settings_clear(&delivery->settings);
	delivery->settings = TAKE(*settings, (struct backend_settings){});
	settings = &delivery->settings;
	delivery->interval_ns = interval_ns;
	delivery->max_request_bytes =
		settings->max_request_bytes
			?: backend_type_by_name(settings->type)->max_request_bytes;
	delivery->plan_is_stale = true;
	/* The new settings may be the cure. */
	if (delivery->failures)
		delivery->due_ns = delivery->asked_until_ns;

	url_redact(&url, settings->url);
	pthread_mutex_lock(&delivery->lock);
	text_copy(status->type, sizeof(status->type), settings->type);
	copy_whole_characters(status->url, sizeof(status->url), buffer_text(&url));
	pthread_mutex_unlock(&delivery->lock);
}

/* Differs between hosts, since the hash is seeded at random. */
static uint64_t random_part(uint64_t whole, uint64_t salt)
{
	return hash_bytes(&salt, sizeof(salt)) % (whole + 1);
}

/* An empty reason is a success. */
static void set_last_error(struct delivery *delivery, const char *reason)
{
	struct backend_status *status = &delivery->status;

	pthread_mutex_lock(&delivery->lock);
	copy_whole_characters(status->last_error, sizeof(status->last_error), reason);
	*(*reason ? &status->last_error_ns : &status->last_success_ns) = realtime_ns();
	pthread_mutex_unlock(&delivery->lock);
}

/* Moves the cursor to `batch`, and adds the batches that it passes to `counter`. */
static void move_to(struct delivery *delivery, uint64_t batch, uint64_t *counter)
{
	struct cursor *cursor = &delivery->cursor;

	cursor->batch = batch;
	cursor->samples = 0;
	cursor_save(cursor, delivery->store, delivery_name(delivery), true);
	pthread_mutex_lock(&delivery->lock);
	*counter += batch - delivery->position;
	delivery->position = batch;
	pthread_mutex_unlock(&delivery->lock);
	plan_clear(&delivery->plan);
	delivery->any_refused = false;
	delivery->server_faults = 0;
}

static void end_batch(struct delivery *delivery)
{
	move_to(delivery, delivery->cursor.batch + 1,
		delivery->any_refused ? &delivery->status.refused : &delivery->status.sent);
}

static void try_later(struct delivery *delivery, const char *reason, uint64_t asked_ns)
{
	uint64_t now_ns = monotonic_ns(), interval_ns = delivery->interval_ns;
	uint64_t longest_ns = MIN(MAX(3 * interval_ns, 10 * MIN_PAUSE_NS), MAX_PAUSE_NS);
	uint64_t first_ns = MIN(MAX(interval_ns / 10, MIN_PAUSE_NS), longest_ns);
	uint64_t pause_ns = MIN(first_ns << MIN(delivery->failures, 10), longest_ns);

	set_last_error(delivery, reason);
	if (!delivery->failures++)
		log_warning("cannot send to the backend %s: %s. Batches wait in the store",
			    delivery_name(delivery), delivery->status.last_error);
	delivery->asked_until_ns = now_ns + MIN(asked_ns, MAX_ASKED_PAUSE_NS);
	delivery->due_ns = MAX(delivery->asked_until_ns, now_ns + pause_ns / 2) +
			   random_part(pause_ns / 2, now_ns);
	delivery->stopped = delivery->hurried;
}

static int make_plan(struct delivery *delivery)
{
	AUTO_CLEAR(buffer_clear) struct buffer content = {};
	AUTO(profile_free) struct profile *profile = NULL;
	struct cursor *cursor = &delivery->cursor;
	uint32_t layout = adapt_layout(&delivery->settings);
	struct batch_info info;
	int error = store_read(delivery->store, cursor->batch, &info, &content);

	if (error == 0)
		error = batch_decode(content.data, content.size, &profile);
	if (error < 0)
		return error;
	buffer_clear(&content);
	if (cursor->layout != layout)
		cursor->samples = 0;
	cursor->layout = layout;
	delivery->next_request = 0;
	return plan_make(&delivery->plan, &delivery->settings, profile, cursor->samples,
			 delivery->max_request_bytes);
}

static void send_request(struct delivery *delivery)
{
	AUTO(transfer_free) struct transfer *transfer = NULL;
	const struct request *request = &delivery->plan.requests[delivery->next_request];
	struct problem problem;

	if (transfer_new(&delivery->settings, request, &transfer, &problem) < 0) {
		try_later(delivery, problem.text, 0);
		return;
	}
	libcurl_set(transfer_handle(transfer), CURLOPT_PRIVATE, delivery);

	CURLMcode result = libcurl.multi_add_handle(delivery->transfers, transfer_handle(transfer));

	if (result != CURLM_OK) {
		try_later(delivery, libcurl.multi_strerror(result), 0);
		return;
	}
	delivery->transfer = TAKE_PTR(transfer);
	pthread_mutex_lock(&delivery->lock);
	delivery->status.requests++;
	delivery->status.retries += delivery->failures != 0;
	pthread_mutex_unlock(&delivery->lock);
}

static void skip_to(struct delivery *delivery, uint64_t batch)
{
	log_warning("the backend %s misses batches that have left the store or are corrupt "
		    "(%" PRIu64 "); larger store limits outlast a longer outage",
		    delivery_name(delivery), batch - delivery->cursor.batch);
	move_to(delivery, batch, &delivery->status.dropped);
}

static void work_on_batch(struct delivery *delivery)
{
	struct problem problem;

	if (TAKE(delivery->plan_is_stale, false))
		plan_clear(&delivery->plan);

	int error = delivery->plan.count ? 0 : make_plan(delivery);

	if (error == -ENOENT || error == -EBADMSG || error == -EPROTONOSUPPORT) {
		skip_to(delivery, delivery->cursor.batch + 1);
	} else if (error < 0) {
		problem_set(&problem, error, "cannot prepare a batch: %m");
		try_later(delivery, problem.text, 0);
	} else if (!delivery->plan.count) {
		end_batch(delivery);
	} else {
		send_request(delivery);
	}
}

uint64_t delivery_advance(struct delivery *delivery)
{
	uint64_t now_ns = monotonic_ns(), newest = store_newest(delivery->store), first;

	if (delivery->transfer || delivery->stopped)
		return NEVER;
	if (delivery->cursor.batch > newest) {
		delivery->idle = true;
		return NEVER;
	}
	/* Each host keeps one place in the interval, so that a fleet's uploads are even. */
	if (TAKE(delivery->idle, false) && !delivery->hurried)
		delivery->due_ns =
			now_ns + random_part(MIN(delivery->interval_ns / 10 * 9, MAX_SPREAD_NS), 0);
	if (now_ns < delivery->due_ns)
		return delivery->due_ns;
	store_count_from(delivery->store, delivery->cursor.batch, &first);
	if (first == delivery->cursor.batch)
		work_on_batch(delivery);
	else
		skip_to(delivery, first ?: newest + 1);
	/* One step at a time, so that a long backlog does not hold up the other backends. */
	return delivery->transfer ? NEVER : delivery->due_ns;
}

static bool is_news(struct notice *notice, long code)
{
	uint64_t now_ns = monotonic_ns();

	if (notice->time_ns && notice->code == code &&
	    now_ns - notice->time_ns < NOTICE_INTERVAL_NS)
		return false;
	*notice = (struct notice){ code, now_ns };
	return true;
}

static void end_request(struct delivery *delivery)
{
	struct request *request = &delivery->plan.requests[delivery->next_request++];

	buffer_clear(&request->body);
	delivery->cursor.samples += request->sample_count;
	delivery->failures = delivery->server_faults = 0;
	if (delivery->next_request == delivery->plan.count) {
		if (!delivery->plan.partial) {
			end_batch(delivery);
			return;
		}
		plan_clear(&delivery->plan);
	}
	cursor_save(&delivery->cursor, delivery->store, delivery_name(delivery), false);
}

static void note_accepted(struct delivery *delivery, const struct verdict *verdict)
{
	if (delivery->failures)
		log_info("the backend %s takes batches again", delivery_name(delivery));
	if (verdict->reason.size && is_news(&delivery->warning, verdict->code))
		log_warning("the backend %s: %.500s", delivery_name(delivery),
			    buffer_text(&verdict->reason));
	if (!delivery->any_refused)
		set_last_error(delivery, "");
	pthread_mutex_lock(&delivery->lock);
	delivery->status.sent_bytes += delivery->plan.requests[delivery->next_request].body.size;
	pthread_mutex_unlock(&delivery->lock);
	end_request(delivery);
}

static void note_refused(struct delivery *delivery, const struct verdict *verdict)
{
	set_last_error(delivery, buffer_text(&verdict->reason));
	if (is_news(&delivery->refusal, verdict->code))
		log_error(
			"the backend %s refused a batch for good: %s. More such refusals are only "
			"counted, in `hostprof status`",
			delivery_name(delivery), delivery->status.last_error);
	delivery->any_refused = true;
	end_request(delivery);
}

/* Learns a limit below the one in the settings. False when smaller requests cannot be made. */
static bool shrink_requests(struct delivery *delivery)
{
	const struct request *request = &delivery->plan.requests[delivery->next_request];

	if (request->sample_count < 2 || request->plain_size < 2 * MIN_REQUEST_BYTES)
		return false;
	delivery->max_request_bytes = request->plain_size / 2;
	delivery->plan_is_stale = true;
	log_info("the backend %s finds requests too large; they are now at most %zu bytes",
		 delivery_name(delivery), delivery->max_request_bytes);
	return true;
}

static bool is_worth_retrying(struct delivery *delivery, enum outcome outcome)
{
	const struct backend_settings *settings = &delivery->settings;

	if (outcome == OUTCOME_SERVER_FAULT)
		return ++delivery->server_faults < MAX_SERVER_FAULTS;
	/* A credential in a file is read again, and may be in the middle of a rotation. */
	if (outcome == OUTCOME_UNAUTHORIZED)
		return settings->bearer_token_file || settings->password_file ||
		       settings->api_key_file;
	return outcome == OUTCOME_TRY_LATER;
}

void delivery_complete(struct delivery *delivery, CURLcode result)
{
	AUTO_CLEAR(verdict_clear) struct verdict verdict = {};

	transfer_judge(delivery->transfer, result, &verdict);
	end_transfer(delivery);
	if (verdict.outcome == OUTCOME_ACCEPTED)
		note_accepted(delivery, &verdict);
	else if (is_worth_retrying(delivery, verdict.outcome))
		try_later(delivery, buffer_text(&verdict.reason), verdict.wait_ns);
	else if (verdict.outcome != OUTCOME_TOO_LARGE || !shrink_requests(delivery))
		note_refused(delivery, &verdict);
}

void delivery_hurry(struct delivery *delivery)
{
	delivery->hurried = true;
	delivery->due_ns = 0;
	delivery->stopped = delivery->asked_until_ns > monotonic_ns();
}

bool delivery_is_done(struct delivery *delivery)
{
	return delivery->stopped || delivery->cursor.batch > store_newest(delivery->store);
}

void delivery_status(struct delivery *delivery, struct backend_status *status)
{
	uint64_t first;

	pthread_mutex_lock(&delivery->lock);
	*status = delivery->status;
	status->pending = store_count_from(delivery->store, delivery->position, &first);
	status->dropped += status->refused;
	/* What has expired behind the batch in hand is lost, though the cursor has yet to pass it.
	 */
	if (first > delivery->position) {
		status->dropped += first - delivery->position - 1;
		status->pending++;
	}
	pthread_mutex_unlock(&delivery->lock);
}
