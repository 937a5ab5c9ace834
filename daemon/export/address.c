#include "export/address.h"

#include <sys/un.h>

#include "base/array.h"
#include "base/libcurl.h"
#include "base/text.h"
#include "base/url.h"
#include "export/backend.h"

#define UNIX_PREFIX "unix://"

static void free_url(CURLU *url)
{
	libcurl.url_cleanup(url);
}
DEFINE_CLEANUP(CURLU, free_url)

static void free_part(char *part)
{
	libcurl.free(part);
}
DEFINE_CLEANUP(char, free_part)

static int refuse(struct problem *problem, const char *url, const char *remedy)
{
	AUTO_CLEAR(buffer_clear) struct buffer shown = {};

	url_redact(&shown, url);
	return problem_set(problem, -EINVAL, "cannot use the URL \"%s\"; %s", buffer_text(&shown),
			   remedy);
}

/* Adds the URL with the scheme that libcurl knows it by. */
static bool add_http_form(struct buffer *out, const char *url, struct address *address)
{
	static const char *const schemes[] = { "http://", "https://", "grpc://", "grpcs://" };

	for (size_t i = 0; i < ARRAY_SIZE(schemes); i++) {
		size_t length = strlen(schemes[i]);

		if (strncasecmp(url, schemes[i], length) == 0 && url[length] != '/') {
			address->is_tls = i % 2;
			buffer_printf(out, "%s%s", schemes[address->is_tls], url + length);
			return true;
		}
	}
	return false;
}

static const char *path_of(const struct backend_settings *settings)
{
	const struct backend_type *type = backend_type_by_name(settings->type);

	if (backend_uses_grpc(settings))
		return type->grpc_path;
	if (settings->path)
		return settings->path;
	return settings->api_key_file ? type->keyed_path : type->http_path;
}

/* People paste the whole address as often as its base. */
static bool append_path(CURLU *url, const char *suffix)
{
	AUTO(free_part) char *base = NULL;
	AUTO_CLEAR(buffer_clear) struct buffer path = {};

	if (!suffix || !*suffix)
		return true;
	if (libcurl.url_get(url, CURLUPART_PATH, &base, 0))
		return false;
	buffer_add_text(&path, base);
	while (text_ends_with(buffer_text(&path), "/"))
		buffer_truncate(&path, path.size - 1);
	if (!text_ends_with(buffer_text(&path), suffix))
		buffer_printf(&path, "%s%s", *suffix == '/' ? "" : "/", suffix);
	return !path.failed && !libcurl.url_set(url, CURLUPART_PATH, buffer_text(&path), 0);
}

int address_resolve(const struct backend_settings *settings, struct address *address,
		    struct problem *problem)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {};
	AUTO(free_url) CURLU *url = libcurl.url();
	AUTO(free_part) char *host = NULL;
	struct address found = { .socket_path = text_after(settings->url, UNIX_PREFIX) };

	if (found.socket_path) {
		if (*found.socket_path != '/' ||
		    strlen(found.socket_path) >= sizeof(((struct sockaddr_un *)NULL)->sun_path))
			return refuse(problem, settings->url,
				      "write a socket as unix:///its/path, within 107 bytes");
		buffer_add_text(&text, "http://localhost");
	} else if (!add_http_form(&text, settings->url, &found)) {
		return refuse(problem, settings->url,
			      "start it with http://, https://, grpc://, grpcs:// or unix://");
	}
	if (!url || text.failed)
		return problem_set(problem, -ENOMEM, "%m");
	if (libcurl.url_set(url, CURLUPART_URL, buffer_text(&text), 0) ||
	    libcurl.url_get(url, CURLUPART_HOST, &host, 0) ||
	    !append_path(url, path_of(settings)) ||
	    libcurl.url_get(url, CURLUPART_URL, &found.url, 0))
		return refuse(problem, settings->url, "write it like https://host:port/prefix");
	found.is_loopback = text_equal(host, "localhost") || text_equal(host, "[::1]") ||
			    (text_after(host, "127.") && !host[strspn(host, "0123456789.")]);
	*address = found;
	return 0;
}

void address_clear(struct address *address)
{
	if (address->url)
		free_part(address->url);
	*address = (struct address){};
}

int address_check_proxy(const char *proxy, struct problem *problem)
{
	AUTO(free_url) CURLU *url = libcurl.url();

	if (!url)
		return problem_set(problem, -ENOMEM, "%m");
	if (text_equal(proxy, "none") ||
	    !libcurl.url_set(url, CURLUPART_URL, proxy,
			     CURLU_GUESS_SCHEME | CURLU_NON_SUPPORT_SCHEME))
		return 0;
	return refuse(problem, proxy, "write a proxy like http://host:3128, or \"none\"");
}
