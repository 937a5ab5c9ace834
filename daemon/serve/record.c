/* A new recording, as one answer. */
#include "serve/order.h"
#include "serve/routes.h"

#define DEFAULT_DURATION_NS (10 * SECOND_NS)

int route_record(struct request *request)
{
	static const char *const known[] = { "pid",       "seconds",       "event", "format",
					     "frequency", "kernel_stacks", NULL };
	AUTO_CLEAR(order_end) struct order order = { request };
	AUTO(profile_free) struct profile *profile = NULL;
	const struct format *format = NULL;
	int result = order_read(&order, known, DEFAULT_DURATION_NS);

	result = result ?: request_format(request, order.events.count, &format);
	result = result ?: order_start(&order);
	if (result < 0)
		return result;
	if (request_wait(request, order.end_ns, false) == REQUEST_HUNG_UP)
		return -EPIPE;
	recording_stop(order.recording);
	result = order_collect(&order, &profile);
	order_end(&order);
	return result
		       ?: request_reply_profile(
				  request, format, profile,
				  "the process used no CPU or caused no such event, or the "
				  "operator's rules leave it out");
}
