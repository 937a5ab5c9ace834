#include "serve/connections.h"

#include <sys/socket.h>

#include "base/array.h"

#define MOST_PER_CALLER 8

static bool is_open(const struct connection *connection)
{
	return connection->state == CONNECTION_WAITING || connection->state == CONNECTION_SERVING;
}

static void drop(struct connections *all, struct connection *connection)
{
	shutdown(connection->fd, SHUT_RDWR);
	connection->state = CONNECTION_CLOSING;
	all->dropped++;
}

/*
 * Among the connections of one caller, or of all. The one that has been silent for longest gives
 * way, so that idle clients cannot lock others out.
 */
static bool make_room(struct connections *all, const struct caller *caller, size_t limit)
{
	struct connection *oldest = NULL;
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(all->items); i++) {
		struct connection *other = &all->items[i];

		if (!is_open(other) ||
		    (caller && (other->caller.uid != caller->uid ||
				(!caller->uid && other->caller.namespace != caller->namespace))))
			continue;
		count++;
		if (other->state == CONNECTION_WAITING &&
		    (!oldest || other->deadline_ns < oldest->deadline_ns))
			oldest = other;
	}
	if (count >= limit && oldest)
		drop(all, oldest);
	return count < limit || oldest;
}

struct connection *connections_add(struct connections *all, int fd, const struct caller *caller)
{
	bool root = caller && caller->host_root;
	struct connection *added = NULL;

	connections_sweep(all);
	pthread_mutex_lock(&all->lock);

	bool room = (!caller || root || make_room(all, caller, MOST_PER_CALLER)) &&
		    (make_room(all, NULL, CONNECTIONS_MAX) || root);

	for (size_t i = 0; room && !added && i < ARRAY_SIZE(all->items); i++)
		if (all->items[i].state == CONNECTION_FREE)
			added = &all->items[i];
	if (added)
		*added = (struct connection){ fd, caller ? *caller : (struct caller){},
					      monotonic_ns() + CONNECTION_REQUEST_NS,
					      CONNECTION_WAITING };
	else
		drop(all, &(struct connection){ fd });
	pthread_mutex_unlock(&all->lock);
	return added;
}

void connections_allow(struct connections *all, struct connection *connection, uint64_t time_ns)
{
	pthread_mutex_lock(&all->lock);
	if (is_open(connection))
		connection->state = CONNECTION_SERVING;
	connection->deadline_ns = monotonic_ns() + time_ns;
	pthread_mutex_unlock(&all->lock);
}

void connections_remove(struct connections *all, struct connection *connection)
{
	pthread_mutex_lock(&all->lock);
	connection->state = CONNECTION_FREE;
	pthread_mutex_unlock(&all->lock);
}

void connections_sweep(struct connections *all)
{
	uint64_t now = monotonic_ns();

	pthread_mutex_lock(&all->lock);
	for (size_t i = 0; i < ARRAY_SIZE(all->items); i++)
		if (is_open(&all->items[i]) && all->items[i].deadline_ns < now)
			drop(all, &all->items[i]);
	pthread_mutex_unlock(&all->lock);
}

bool connections_serving(struct connections *all)
{
	bool serving = false;

	pthread_mutex_lock(&all->lock);
	for (size_t i = 0; i < ARRAY_SIZE(all->items); i++)
		serving |= all->items[i].state == CONNECTION_SERVING;
	pthread_mutex_unlock(&all->lock);
	return serving;
}
