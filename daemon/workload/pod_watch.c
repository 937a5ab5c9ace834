#include "workload/pod_watch.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/libcurl.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "base/url.h"
#include "workload/pod_json.h"

#define PAGE_PODS 100
#define MAX_PAGES 1000
#define MAX_PAGE_BYTES (32 << 20) /* a list from the server's cache comes in one page */
#define MAX_EVENT_BYTES (4 << 20)
#define MAX_TOKEN_BYTES 65536
#define FIRST_LIST_WAIT_NS (5 * SECOND_NS)
#define CONNECT_SECONDS 10L
#define LIST_SECONDS 60L
#define WATCH_SECONDS 300L /* up to twice this, so that a fleet does not come back at once */
#define FIRST_PAUSE_MS 500
#define LAST_PAUSE_MS 30000

struct pod_watch {
	char *url, *node, *directory;
	struct buffer shown_url;
	char *label_keys[WORKLOADS_MAX_POD_LABELS + 1];
	CURLM *multi;
	pthread_t thread;
	bool started;
	atomic_bool stopping;

	/* The thread's own. */
	struct pod_reader reader;
	struct problem problem;

	pthread_mutex_t lock;
	pthread_cond_t tried;
	struct workloads_status status;
};

struct request {
	struct pod_watch *watch;
	CURL *curl;
	struct curl_slist *headers;
	bool streaming;
	struct buffer url, body;
	int failure; /* why the body was cut off: an HTTP status or a negative errno */
	char message[CURL_ERROR_SIZE];
};

static void request_clear(struct request *request)
{
	libcurl.easy_cleanup(request->curl);
	libcurl.slist_free_all(request->headers);
	buffer_clear(&request->url);
	buffer_clear(&request->body);
}

static long jitter(long range)
{
	uint64_t now = monotonic_ns();

	return (long)(hash_bytes(&now, sizeof(now)) % (uint64_t)range);
}

static long status_of(const struct request *request)
{
	long status = 0;

	libcurl.easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &status);
	return status;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
	struct request *request = context;

	/* A watch may stay silent for minutes, and is healthy from its first line. */
	if (request->streaming && status_of(request) == 200) {
		pthread_mutex_lock(&request->watch->lock);
		request->watch->status.last_error[0] = '\0';
		pthread_mutex_unlock(&request->watch->lock);
	}
	return size;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
	struct request *request = context;
	struct buffer *body = &request->body;

	if (status_of(request) != 200)
		return size;
	for (size_t done = 0; done < size && !request->failure;) {
		char *end = request->streaming ? memchr(data + done, '\n', size - done) : NULL;
		size_t length = end ? (size_t)(end - data) + 1 - done : size - done;

		buffer_add(body, data + done, length);
		done += length;
		request->failure = buffer_status(body);
		if (body->size > (request->streaming ? MAX_EVENT_BYTES : MAX_PAGE_BYTES))
			request->failure = -EFBIG;
		if (!end || request->failure)
			continue;
		if (body->size > strlen("\r\n"))
			request->failure = pod_json_read_event(&request->watch->reader,
							       buffer_text(body), body->size);
		buffer_truncate(body, 0);
	}
	return request->failure ? 0 : size;
}

static void add_parameter(struct request *request, const char *key, const char *value)
{
	char *escaped = libcurl.easy_escape(request->curl, value, 0);

	if (escaped)
		buffer_printf(&request->url, "%s%s", key, escaped);
	else
		request->url.failed = true;
	libcurl.free(escaped);
}

/* The token is read for each request, since the kubelet replaces it; it never goes in the clear. */
static void add_credentials(struct request *request)
{
	AUTO_CLEAR(buffer_clear) struct buffer header = {};
	char path[PATH_MAX];

	if (!text_after(request->watch->url, "https://"))
		return;
	snprintf(path, sizeof(path), "%s/ca.crt", request->watch->directory);
	if (access(path, R_OK) == 0) {
		libcurl_set(request->curl, CURLOPT_CAINFO, path);
		libcurl_set(request->curl, CURLOPT_CAPATH, NULL);
	}
	snprintf(path, sizeof(path), "%s/token", request->watch->directory);
	buffer_add_text(&header, "Authorization: Bearer ");
	if (file_read(path, MAX_TOKEN_BYTES, &header) < 0 || header.failed)
		return;
	buffer_truncate(&header, strcspn(buffer_text(&header), "\r\n"));
	request->headers = libcurl.slist_append(NULL, buffer_text(&header));
	libcurl_set(request->curl, CURLOPT_HTTPHEADER, request->headers);
}

static int request_open(struct request *request, long seconds)
{
	CURL *curl = request->curl = libcurl.easy_init();

	if (!curl)
		return problem_set(&request->watch->problem, -ENOMEM, "%m");
	libcurl_set(curl, CURLOPT_PROXY, ""); /* one in the environment is for the backends */
	libcurl_set(curl, CURLOPT_NOSIGNAL, 1L);
	libcurl_set(curl, CURLOPT_USERAGENT, "hostprof/" HOSTPROF_VERSION);
	libcurl_set(curl, CURLOPT_ACCEPT_ENCODING, "gzip");
	libcurl_set(curl, CURLOPT_TCP_KEEPALIVE, 1L);
	libcurl_set(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
	libcurl_set(curl, CURLOPT_TIMEOUT, seconds);
	libcurl_set(curl, CURLOPT_ERRORBUFFER, request->message);
	libcurl_set(curl, CURLOPT_HEADERFUNCTION, on_header);
	libcurl_set(curl, CURLOPT_HEADERDATA, request);
	libcurl_set(curl, CURLOPT_WRITEFUNCTION, on_body);
	libcurl_set(curl, CURLOPT_WRITEDATA, request);
	add_credentials(request);
	buffer_printf(&request->url, "%s/api/v1/pods", request->watch->url);
	add_parameter(request, "?fieldSelector=spec.nodeName%3D", request->watch->node);
	return 0;
}

static CURLcode transfer(struct request *request)
{
	struct pod_watch *watch = request->watch;
	CURLcode result = CURLE_ABORTED_BY_CALLBACK;
	int running, left;

	if (request->url.failed ||
	    libcurl_set(request->curl, CURLOPT_URL, buffer_text(&request->url)) ||
	    libcurl.multi_add_handle(watch->multi, request->curl))
		return CURLE_OUT_OF_MEMORY;
	while (!watch->stopping && !libcurl.multi_perform(watch->multi, &running) && running)
		libcurl.multi_poll(watch->multi, NULL, 0, LAST_PAUSE_MS, NULL);

	const CURLMsg *message = libcurl.multi_info_read(watch->multi, &left);

	if (message)
		result = message->data.result;
	libcurl.multi_remove_handle(watch->multi, request->curl);
	return result;
}

/* -ESTALE asks for a new list, and is no fault. */
static int request_run(struct request *request)
{
	struct pod_watch *watch = request->watch;
	struct problem *problem = &watch->problem;
	CURLcode result = transfer(request);
	long status = request->failure > 0 ? request->failure : status_of(request);

	if (request->failure < 0)
		return problem_set(problem, request->failure, "its answer cannot be read: %m");
	if (status == 410)
		return -ESTALE;
	if (status == 401)
		return problem_set(problem, -EACCES,
				   "it refuses the credentials (401); mount a service account's "
				   "token at %s/token",
				   watch->directory);
	if (status == 403)
		return problem_set(problem, -EPERM,
				   "it forbids reading pods (403); bind the service account to a "
				   "ClusterRole that may list and watch pods");
	if (status && status != 200)
		return problem_set(problem, -EIO, "it answers with status %ld", status);
	if (result)
		return problem_set(problem, -EIO, "%s",
				   request->message[0] ? request->message
						       : libcurl.easy_strerror(result));
	return 0;
}

static int list_page(struct pod_watch *watch, bool from_cache, struct buffer *page)
{
	AUTO_CLEAR(request_clear) struct request request = { .watch = watch };
	int error = request_open(&request, LIST_SECONDS);

	if (error)
		return error;
	buffer_printf(&request.url, "&limit=%d", PAGE_PODS);
	if (page->size)
		add_parameter(&request, "&continue=", buffer_text(page));
	else if (from_cache)
		buffer_add_text(&request.url, "&resourceVersion=0");
	error = request_run(&request);
	if (error)
		return error;
	error = pod_json_read_page(&watch->reader, buffer_text(&request.body), request.body.size,
				   page);
	return error ? problem_set(&watch->problem, error, "its answer is not a list of pods") : 0;
}

static int list_pods(struct pod_watch *watch)
{
	AUTO_CLEAR(buffer_clear) struct buffer page = {};
	/* The cache spares etcd when a fleet starts; later, it could take us back in time. */
	bool from_cache = !watch->reader.version[0];

	catalog_mark(watch->reader.catalog, SOURCE_API);
	for (int pages = 0; pages < MAX_PAGES; pages++) {
		int error = list_page(watch, from_cache, &page);

		if (error)
			return error;
		if (page.size)
			continue;
		catalog_sweep(watch->reader.catalog, SOURCE_API);
		if (from_cache && !catalog_pod_count(watch->reader.catalog, SOURCE_API))
			log_warning("Kubernetes has no pod on a node named %s; if this node has "
				    "another name, give it in NODE_NAME",
				    watch->node);
		return 0;
	}
	return problem_set(&watch->problem, -EFBIG, "its list of pods does not end");
}

static int follow_pods(struct pod_watch *watch)
{
	AUTO_CLEAR(request_clear) struct request request = { .watch = watch, .streaming = true };
	long seconds = WATCH_SECONDS + jitter(WATCH_SECONDS);
	int error = request_open(&request, seconds + LIST_SECONDS);

	if (error)
		return error;
	buffer_printf(&request.url, "&watch=1&allowWatchBookmarks=true&timeoutSeconds=%ld",
		      seconds);
	add_parameter(&request, "&resourceVersion=", watch->reader.version);
	error = request_run(&request);
	/* Only a new list gets past an event that cannot be read, or a version that is refused. */
	return error && request.failure && error != -ESTALE ? -EBADMSG : error;
}

static void report(struct pod_watch *watch, int error, bool listed)
{
	struct workloads_status *status = &watch->status;
	bool news = false;

	pthread_mutex_lock(&watch->lock);
	status->lists += listed;
	if (listed)
		status->last_error[0] = '\0';
	if (error && error != -ESTALE && !watch->stopping) {
		news = !status->last_error[0];
		status->errors++;
		snprintf(status->last_error, sizeof(status->last_error),
			 "cannot get pods from the Kubernetes API at %s: %s",
			 buffer_text(&watch->shown_url), watch->problem.text);
	}
	if (news)
		log_warning("%s. Until it answers, new pods get only the names of their logs, and "
			    "their annotations are unknown",
			    status->last_error);
	pthread_cond_broadcast(&watch->tried);
	pthread_mutex_unlock(&watch->lock);
}

static void *run(void *context)
{
	struct pod_watch *watch = context;
	long pause_ms = FIRST_PAUSE_MS;
	bool in_step = false;

	while (!watch->stopping) {
		uint64_t start_ns = monotonic_ns();
		bool listing = !in_step;
		int error = listing ? list_pods(watch) : follow_pods(watch);

		report(watch, error, listing && !error);
		in_step = listing ? !error : error != -ESTALE && error != -EBADMSG;
		if (listing && !error)
			continue;
		/* Also after a watch that ends well: a server that ends each at once is not
		 * hammered. */
		if (monotonic_ns() - start_ns > LAST_PAUSE_MS * MILLISECOND_NS)
			pause_ms = FIRST_PAUSE_MS;
		if (!watch->stopping)
			libcurl.multi_poll(watch->multi, NULL, 0,
					   (int)(pause_ms / 2 + jitter(pause_ms / 2)), NULL);
		pause_ms = MIN(2 * pause_ms, LAST_PAUSE_MS);
	}
	return NULL;
}

static void wait_for_first_list(struct pod_watch *watch)
{
	struct timespec deadline = timespec_of(monotonic_ns() + FIRST_LIST_WAIT_NS);

	pthread_mutex_lock(&watch->lock);
	while (!watch->status.lists && !watch->status.errors) {
		if (!pthread_cond_clockwait(&watch->tried, &watch->lock, CLOCK_MONOTONIC,
					    &deadline))
			continue;
		watch->status.errors++;
		snprintf(watch->status.last_error, sizeof(watch->status.last_error),
			 "the Kubernetes API at %s has not answered yet",
			 buffer_text(&watch->shown_url));
		log_warning("%s; until it does, pods' annotations are unknown",
			    watch->status.last_error);
	}
	pthread_mutex_unlock(&watch->lock);
}

DEFINE_CLEANUP(struct pod_watch, pod_watch_stop)

int pod_watch_start(const struct workloads_options *options, struct catalog *catalog,
		    struct pod_watch **out)
{
	AUTO(pod_watch_stop) struct pod_watch *watch = calloc(1, sizeof(*watch));

	if (!watch)
		return -ENOMEM;
	pthread_mutex_init(&watch->lock, NULL);
	pthread_cond_init(&watch->tried, NULL);
	watch->reader = (struct pod_reader){ .catalog = catalog, .label_keys = watch->label_keys };
	watch->url = strdup(options->api_url);
	watch->node = strdup(options->node_name);
	watch->directory = strdup(options->service_account_directory);
	watch->multi = libcurl.multi_init();
	if (!watch->url || !watch->node || !watch->directory || !watch->multi)
		return -ENOMEM;
	if (text_ends_with(watch->url, "/"))
		*strrchr(watch->url, '/') = '\0';
	url_redact(&watch->shown_url, watch->url);
	for (size_t i = 0; i < options->pod_label_count; i++)
		if (!(watch->label_keys[i] = strdup(options->pod_labels[i])))
			return -ENOMEM;

	int error = thread_start(&watch->thread, "pods", run, watch);

	if (error)
		return error;
	watch->started = true;
	wait_for_first_list(watch);
	*out = TAKE_PTR(watch);
	return 0;
}

void pod_watch_stop(struct pod_watch *watch)
{
	if (!watch)
		return;
	if (watch->started) {
		watch->stopping = true;
		libcurl.multi_wakeup(watch->multi);
		pthread_join(watch->thread, NULL);
	}
	libcurl.multi_cleanup(watch->multi);
	for (char **key = watch->label_keys; *key; key++)
		free(*key);
	free(watch->url);
	buffer_clear(&watch->shown_url);
	free(watch->node);
	free(watch->directory);
	free(watch);
}

void pod_watch_status(struct pod_watch *watch, struct workloads_status *status)
{
	pthread_mutex_lock(&watch->lock);
	*status = watch->status;
	pthread_mutex_unlock(&watch->lock);
}
